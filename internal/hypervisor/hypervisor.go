// Package hypervisor is the one interface to libvirt and Proxmox. Nothing outside it asks which it has.
//
// Drivers find things by the stack's ownership id and a name, never by a stored handle. So every call
// can be repeated after a crash, and what doesn't bear the id is never adopted, changed or deleted.
package hypervisor

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// ShutdownLimit is how long a guest gets to power off. systemd gives a stuck service 90 seconds.
const ShutdownLimit = 5 * time.Minute

// Driver works on one hypervisor for one stack. Deleting what is gone succeeds. An error never means "gone".
type Driver interface {
	// Preflight reports all that would keep the host from meeting the needs. It changes nothing.
	Preflight(context.Context, Needs) spec.Problems

	// EnsureNetwork makes a NAT network and starts it.
	EnsureNetwork(context.Context, plan.Network) error
	NetworkStatus(ctx context.Context, name string) (Presence, error)
	DeleteNetwork(ctx context.Context, name string) error

	// EnsureDisk makes a data disk or grows it, attached or not. It never shrinks one.
	EnsureDisk(context.Context, Disk) error
	// DiskSize returns 0 for a disk that is gone.
	DiskSize(context.Context, Disk) (plan.Size, error)
	// DeleteDisk refuses while the disk is attached.
	DeleteDisk(context.Context, Disk) error

	PutSeed(ctx context.Context, seed Seed, iso []byte) error
	HasSeed(context.Context, Seed) (bool, error)
	DeleteSeed(context.Context, Seed) error

	// EnsureMachine makes a machine with its seed in the drive, or brings one that exists into line.
	// It grows the OS disk and attaches new data disks at once. Other hardware is only defined,
	// and stays pending while the machine runs. It neither starts nor stops a machine, and detaches nothing.
	EnsureMachine(context.Context, Machine) error
	Inspect(context.Context, Machine) (Status, error)
	Start(ctx context.Context, name string) error
	// Shutdown presses the power button and waits. If force is set, it pulls the plug instead.
	Shutdown(ctx context.Context, name string, force bool) error
	// EjectSeed ends a machine's first boot. No later seed ever reaches it.
	EjectSeed(ctx context.Context, name string) error
	// Detach takes a data disk from a stopped machine, and keeps the disk.
	Detach(ctx context.Context, machine, disk string) error
	// DeleteMachine removes a machine and its OS disk, and the base image after its last user. Data disks stay.
	DeleteMachine(context.Context, Machine) error
	// WatchConsole follows a running machine's serial console until the context ends.
	// The function that it returns gives the last lines, or says where to find them.
	WatchConsole(ctx context.Context, name string) func() string
}

// Machine is a planned machine with all that it takes to build it.
type Machine struct {
	plan.Machine
	Image    plan.Image              `json:"image"`
	Networks map[string]plan.Network `json:"networks"`
	// Stopped is the power state that a guest is to have. Drivers leave it to their callers.
	Stopped bool `json:"stopped"`
	// RootKey is the public key that logs in as root to a new container, which has no seed.
	RootKey string `json:"-"`
}

// MachineOf gathers what a plan says about the machine of a node or guest.
func MachineOf(p plan.Plan, node plan.Node) Machine {
	image, _ := p.ImageOf(node)
	return Machine{Machine: node.Machine, Image: image, Networks: p.NetworksOf(node), Stopped: p.Guests[node.Name].Stopped}
}

// Disk returns one of the machine's data disks.
func (m Machine) Disk(name string) Disk {
	return Disk{Machine: m.Name, Name: name, Size: m.Disks[name].Size, Storage: m.Disks[name].Storage}
}

// Seed returns the machine's cloud-init volume.
func (m Machine) Seed() Seed { return Seed{Machine: m.Name, Storage: m.OSDisk.Storage} }

// Disk is a data disk. Its name is its serial.
type Disk struct {
	Machine string    `json:"machine"`
	Name    string    `json:"name"`
	Size    plan.Size `json:"size"`
	Storage string    `json:"storage"`
}

// Seed is a machine's cloud-init volume.
type Seed struct {
	Machine string `json:"machine"`
	// Storage is that of the machine's OS disk. A hypervisor that keeps ISOs apart uses its own.
	Storage string `json:"storage"`
}

// Presence is whether something exists and runs.
type Presence struct{ Exists, Running bool }

// Status is a machine as it is.
type Status struct {
	Presence
	// FirstBoot is set until the seed is ejected. Such a machine holds nothing yet.
	FirstBoot bool
	// FirstHostKey is, during a container's first boot, the SHA256: fingerprint of the ed25519 host key that it was made with.
	FirstHostKey string
	// Drift names the settings that are defined otherwise than planned.
	Drift []string
	// Pending is set if defined hardware waits for a stop and start.
	Pending bool
	OSDisk  plan.Size
	// Disks names the attached data disks.
	Disks []string
	// Placement is set by a hypervisor that has VM ids.
	Placement Placement
}

// Note adds a setting to the drift if it differs.
func (s *Status) Note(setting string, differs bool) {
	if differs {
		s.Drift = append(s.Drift, setting)
	}
}

// DisksOutside names the attached data disks that the plan no longer has.
func (s Status) DisksOutside(m Machine) []string {
	return slices.DeleteFunc(slices.Clone(s.Disks), func(name string) bool {
		_, planned := m.Disks[name]
		return planned
	})
}

// Placement is where Proxmox has a machine.
type Placement struct {
	VMID int    `json:"vmId"`
	Host string `json:"proxmoxNode"`
}

// ForeignError is the refusal to touch something that has our name but not our mark.
func ForeignError(kind, name string) error {
	return fmt.Errorf("a %s named %s exists, and this stack didn't make it. Remove or rename it, or choose another name", kind, name)
}

// ErrAttached is the refusal to delete a disk that a machine has.
var ErrAttached = errors.New("it is attached to its machine, and a disk in use is never deleted")

// ErrGone is what a step on a machine returns if the stack has none of that name.
var ErrGone = errors.New("the machine is gone; run `pulumi up --refresh` to build it again")
