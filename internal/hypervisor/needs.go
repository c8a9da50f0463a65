package hypervisor

import (
	"context"
	"fmt"
	"maps"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
)

// Needs is what an edit asks of one hypervisor.
type Needs struct {
	Networks []plan.Network
	// Machines are new or changed.
	Machines []Need
}

// Need is one machine that a preflight must find room for.
type Need struct {
	Machine
	// Path is the config block that declares the machine, and ImagePath that of its image.
	Path, ImagePath spec.Path
	// Before is the machine as it was planned until now. It is nil for a new one.
	Before *Machine
}

func (n Need) isGuest() bool { return n.Path == (plan.Guest{Machine: n.Machine.Machine}).Path() }

// IDPath is the key that sets the machine's VM id.
func (n Need) IDPath() spec.Path {
	if n.isGuest() {
		return n.Path.Key("vmId")
	}
	return n.Path.Key("firstVmId")
}

// Rename says how to give the machine another name.
func (n Need) Rename() string {
	if n.isGuest() {
		return "Choose another name"
	}
	return "Set another namePrefix"
}

// Bridged lists the existing networks that the machines attach to.
func (n Needs) Bridged() []plan.Network {
	networks := map[string]plan.Network{}
	for _, need := range n.Machines {
		maps.Copy(networks, need.Networks)
	}
	var bridged []plan.Network
	for _, network := range plan.Sorted(networks) {
		if !network.IsNAT() {
			bridged = append(bridged, network)
		}
	}
	return bridged
}

// MoreMemory is the memory that the needs add to what the host already gives out.
func (n Needs) MoreMemory() plan.Size {
	var more plan.Size
	for _, need := range n.Machines {
		more += need.Hardware.Memory
		if need.Before != nil {
			more -= need.Before.Hardware.Memory
		}
	}
	return more
}

// MoreSpace is the space that the needs add on each storage, if every disk were full.
func (n Needs) MoreSpace() map[string]plan.Size {
	more := map[string]plan.Size{}
	add := func(m *Machine, sign plan.Size) {
		more[m.OSDisk.Storage] += sign * m.OSDisk.Size
		for _, disk := range m.Disks {
			more[disk.Storage] += sign * disk.Size
		}
	}
	for _, need := range n.Machines {
		add(&need.Machine, 1)
		if need.Before != nil {
			add(need.Before, -1)
		}
	}
	return more
}

// installedSize is about what a machine writes to a thin OS disk by the time it is ready.
func (m Machine) installedSize() plan.Size {
	if m.Container != nil {
		return plan.GiB
	}
	return 4 * plan.GiB
}

// CheckMemory refuses machines that the host's memory could never hold. Memory that is merely in use
// only earns a warning, since much of it may be cache.
func (n Needs) CheckMemory(ctx context.Context, host plan.Hypervisor, total, available plan.Size) spec.Problems {
	var problems spec.Problems
	switch more := n.MoreMemory(); {
	case more > total:
		problems.Add(host.Path(), fmt.Sprintf("the machines need %s more memory, and the host has %s in all.", more, total.Roughly()),
			"Give them less memory, or spread them over more hypervisors.")
	case more > available:
		progress.Warn(ctx, "%s: the machines may take %s more memory, and %s is free.", host.Path(), more, available.Roughly())
	}
	return problems
}

// CheckSpace refuses disks that don't fit. Thin disks need room only for what a machine writes at first.
func (n Needs) CheckSpace(ctx context.Context, host plan.Hypervisor, storage string, available plan.Size, thin bool) spec.Problems {
	var problems spec.Problems
	promised := n.MoreSpace()[storage]
	needed := promised
	if thin {
		needed = 0
		for _, need := range n.Machines {
			if need.Before == nil && need.OSDisk.Storage == storage {
				needed += need.installedSize()
			}
		}
	}
	switch {
	case needed > available:
		problems.Add(host.Path().Key("storage"), fmt.Sprintf("the disks need %s on %s, which has %s free.", needed, storage, available.Roughly()),
			"Free some space, or choose another storage.")
	case promised > available:
		progress.Warn(ctx, "%s: thin disks on %s may grow by %s, and %s is free.", host.Path(), storage, promised, available.Roughly())
	}
	return problems
}
