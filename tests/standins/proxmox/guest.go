package proxmox

import (
	"context"
	"io"
	"net/netip"
	"sync"
)

// Booter runs the guest of a VM that is fit to boot, or of a container. See Light and Nspawn.
type Booter interface {
	// Boot returns once the power is on. The context bounds only that.
	Boot(ctx context.Context, machine Machine) (Guest, error)
}

// Guest is a running guest.
type Guest interface {
	// Shutdown presses the power button and waits.
	Shutdown(ctx context.Context) error
	// Kill cuts the power, and does nothing to a guest that is off.
	Kill() error
	// Done is closed when the guest is off, for whatever reason.
	Done() <-chan struct{}
	AgentRunning() bool

	AttachDisk(disk Disk) error
	DetachDisk(path string) error
	// RescanDisk follows a disk's growth.
	RescanDisk(path string) error
	AttachNIC(ctx context.Context, nic NIC) error
	DetachNIC(ctx context.Context, nic NIC) error
}

// Machine is the hardware that a guest boots on.
type Machine struct {
	VMID       int
	Name, Node string
	CPUs       int
	Memory     int64
	// Dir is the guest's to make and fill. It lasts as long as the OS disk.
	Dir string
	// Seed is nil on a later boot with no seed attached.
	Seed *Seed
	NICs []NIC
	// Disks are all but the OS disk.
	Disks     []Disk
	AgentPort bool
	// Container is nil for a VM. A container's Name is its hostname.
	Container *Container
}

// Container is what Proxmox writes into a container, which runs no cloud-init.
type Container struct {
	Setup
	Nameservers, SearchDomains []string
}

// Setup is what a container is given once, when it is made.
type Setup struct {
	// HostKeys holds the files of /etc/ssh by name, the public ones too.
	HostKeys map[string]string
	// RootKeys is root's authorized_keys.
	RootKeys string
}

// Seed is the NoCloud CD-ROM.
type Seed struct {
	// ISO is the path of the image.
	ISO                               string
	UserData, MetaData, NetworkConfig []byte
}

// NIC is a network card.
type NIC struct {
	// MAC is in lower case.
	MAC, Bridge string
	// VLAN is 0 for none.
	VLAN, MTU int
	// The rest is set only in a container.
	Name    string
	Address netip.Prefix
	Gateway netip.Addr
}

// Disk is a sparse raw file that lasts as long as its volume.
type Disk struct {
	Path, Serial string
}

// Light is a Booter whose guest is whatever the function starts, such as a listener.
// The closer, which may be nil, is called at power-off. Hot-plugging isn't passed on.
type Light func(Machine) (io.Closer, error)

// Boot implements Booter.
func (start Light) Boot(_ context.Context, machine Machine) (Guest, error) {
	if start == nil {
		return newLightGuest(nil, machine.AgentPort), nil
	}
	closer, err := start(machine)
	if err != nil {
		return nil, err
	}
	return newLightGuest(closer, machine.AgentPort), nil
}

type lightGuest struct {
	agent bool
	done  chan struct{}
	stop  func() error
}

func newLightGuest(closer io.Closer, agent bool) *lightGuest {
	done := make(chan struct{})
	return &lightGuest{agent: agent, done: done, stop: sync.OnceValue(func() error {
		defer close(done)
		if closer == nil {
			return nil
		}
		return closer.Close()
	})}
}

func (g *lightGuest) Shutdown(context.Context) error     { return g.stop() }
func (g *lightGuest) Kill() error                        { return g.stop() }
func (g *lightGuest) Done() <-chan struct{}              { return g.done }
func (g *lightGuest) AgentRunning() bool                 { return g.agent }
func (*lightGuest) AttachDisk(Disk) error                { return nil }
func (*lightGuest) DetachDisk(string) error              { return nil }
func (*lightGuest) RescanDisk(string) error              { return nil }
func (*lightGuest) AttachNIC(context.Context, NIC) error { return nil }
func (*lightGuest) DetachNIC(context.Context, NIC) error { return nil }
