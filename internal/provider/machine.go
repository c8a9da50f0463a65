package provider

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

type (
	storedMachine = protocol.Stored[resources.MachineArgs, resources.MachineState]
	machineChange = protocol.Change[resources.MachineArgs, resources.MachineState]
)

func (r *run) machine() protocol.Resource[resources.MachineArgs, resources.MachineState] {
	return protocol.Resource[resources.MachineArgs, resources.MachineState]{
		Token:       resources.Machine,
		Description: "A VM or container and its OS disk. A hardware change is only defined here: a Node or Activation applies it.",
		Volatile:    []string{"revision"},
		Create:      r.createMachine,
		Review:      r.reviewMachine,
		Update: func(ctx context.Context, c machineChange) (resources.MachineState, error) {
			state, err := r.ensureMachine(ctx, c.New)
			state.Revision = c.State.Revision + 1
			return state, err
		},
		Read: r.readMachine,
		Delete: func(ctx context.Context, s storedMachine) error {
			return r.do(s.Args.Hosted, func(d hypervisor.Driver) error { return d.DeleteMachine(ctx, asStored(s)) })
		},
	}
}

// asStored adds the VM id that the machine was given, so that a driver can tell one that is hidden from one that is gone.
func asStored(s storedMachine) hypervisor.Machine {
	s.Args.VMID = cmp.Or(s.State.VMID, s.Args.VMID)
	return s.Args.Machine
}

// createMachine records a machine that fails to boot, so that the user can look at it and a destroy removes it.
func (r *run) createMachine(ctx context.Context, args resources.MachineArgs) (string, resources.MachineState, error) {
	var downloads sync.WaitGroup
	defer downloads.Wait()
	if approved := r.approved.Load(); approved != nil {
		for _, cluster := range approved.Clusters {
			if _, isNode := cluster.Nodes[args.Name]; isNode {
				downloads.Go(func() { lifecycle.Prefetch(ctx, cluster.K3s) })
			}
		}
	}
	state, err := r.ensureMachine(ctx, args)
	state.Revision = 1
	id := newID()
	r.machineIDs.Store(args.Name, id)
	return id, state, err
}

func (r *run) ensureMachine(ctx context.Context, args resources.MachineArgs) (resources.MachineState, error) {
	return on(r, args.Hosted, func(d hypervisor.Driver) (state resources.MachineState, err error) {
		args.RootKey = pki.ClientKey(args.KeySeed).Public()
		if err := d.EnsureMachine(ctx, args.Machine); err != nil {
			return state, err
		}
		status, err := d.Inspect(ctx, args.Machine)
		if err != nil {
			return state, err
		}
		var first *lifecycle.FirstBoot
		if status.FirstBoot {
			first = &lifecycle.FirstBoot{ContainerHostKey: status.FirstHostKey}
		}
		// An installer has no login to wait for, and its Activation starts it.
		if !args.Image.IsInstaller() && (status.FirstBoot || !status.Running) {
			shell, err := lifecycle.Boot(ctx, d, args.Login, resources.Member{Name: args.Name, Address: args.Address()}, time.Duration(args.BootTimeout), first)
			if err != nil {
				return state, err
			}
			shell.Close()
			if err := d.EjectSeed(ctx, args.Name); err != nil {
				return state, err
			}
		}
		return resources.MachineState{Placement: status.Placement, Booted: true}, nil
	})
}

func (r *run) reviewMachine(ctx context.Context, c machineChange) (protocol.Verdict, error) {
	r.machineIDs.Store(c.Args.Name, c.ID)
	verdict := protocol.Verdict{Outdated: c.State.Drift}
	if len(c.Changed) == 0 {
		return verdict, nil
	}
	status, err := on(r, c.Args.Hosted, func(d hypervisor.Driver) (hypervisor.Status, error) { return d.Inspect(ctx, asStored(c.Stored)) })
	switch {
	case err != nil:
		return verdict, err
	case !c.State.Booted && (status.FirstBoot || !status.Exists):
		// A machine that never booted holds nothing, and the edit may be what it needs to.
		verdict.Replace = true
		return verdict, nil
	case !status.Exists:
		return verdict, hypervisor.ErrGone
	}
	return verdict, r.refuseUnplanned(planOfMachine(c.Args.Machine, c.Args.User), planOfMachine(c.New.Machine, c.New.User))
}

// planOfMachine is a plan that holds only the machine, for the change rules.
func planOfMachine(m hypervisor.Machine, user string) plan.Plan {
	const unnamed = "*"
	node := plan.Node{Machine: m.Machine, Cluster: unnamed, Role: plan.Agent, Pool: unnamed}
	return plan.Plan{Networks: m.Networks, SSH: plan.SSH{User: user}, Clusters: map[string]plan.Cluster{unnamed: {Name: unnamed, Nodes: map[string]plan.Node{m.Name: node}}}}
}

func (r *run) readMachine(ctx context.Context, s storedMachine) (*resources.MachineState, error) {
	status, err := on(r, s.Args.Hosted, func(d hypervisor.Driver) (hypervisor.Status, error) { return d.Inspect(ctx, asStored(s)) })
	// A machine that was only half made may have left an OS disk, which its Delete removes.
	if err != nil || !status.Exists && s.State.Booted {
		return nil, err
	}
	status.Note("power", status.Running == s.Args.Stopped)
	// Hardware that waits, although the last update ended well, was changed by hand.
	status.Note("pending", status.Pending)
	status.Note("osDisk", status.OSDisk < s.Args.OSDisk.Size)
	for _, name := range s.Args.DiskNames() {
		status.Note("disks."+name, !slices.Contains(status.Disks, name))
	}
	s.State.Placement, s.State.Drift = status.Placement, status.Drift
	return &s.State, nil
}
