package provider

import (
	"cmp"
	"context"
	"errors"

	"github.com/k3svm/k3svm/internal/cloudinit"
	"github.com/k3svm/k3svm/internal/cloudinit/iso"
	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

var errNeedsPlan = errors.New("this change is made only in a run that includes the stack's Plan, which judges it.\n  Run without --target and --exclude")

func (r *run) network() protocol.Resource[resources.NetworkArgs, resources.NetworkState] {
	type args = resources.NetworkArgs
	type state = resources.NetworkState
	ensure := func(ctx context.Context, a args) error {
		return r.do(a.Hosted, func(d hypervisor.Driver) error { return d.EnsureNetwork(ctx, a.Network) })
	}
	return protocol.Resource[args, state]{
		Token:       resources.Network,
		Description: "A NAT network that libvirt makes.",
		Create:      creating[state](ensure),
		Review: func(_ context.Context, c protocol.Change[args, state]) (verdict protocol.Verdict, _ error) {
			if c.Has("network") && !r.isApproved() {
				return verdict, errNeedsPlan
			}
			if c.State.Stopped {
				verdict.Outdated = []string{"stopped"}
			}
			verdict.Replace = c.Args.Host.Name != c.New.Host.Name
			return verdict, nil
		},
		Update: updating[state](ensure),
		Read: func(ctx context.Context, s protocol.Stored[args, state]) (*state, error) {
			status, err := on(r, s.Args.Hosted, func(d hypervisor.Driver) (hypervisor.Presence, error) {
				return d.NetworkStatus(ctx, s.Args.Network.Name)
			})
			if err != nil || !status.Exists {
				return nil, err
			}
			return &state{Stopped: !status.Running}, nil
		},
		Delete: func(ctx context.Context, s protocol.Stored[args, state]) error {
			// One that moves to another hypervisor has passed the Plan, so no machine has booted on it.
			if s.Declared && r.approved.Load().Networks[s.Args.Network.Name].Hypervisor == s.Args.Host.Name {
				return errors.New("a network can't be replaced: its machines would be cut off")
			}
			return r.do(s.Args.Hosted, func(d hypervisor.Driver) error { return d.DeleteNetwork(ctx, s.Args.Network.Name) })
		},
	}
}

func (r *run) disk() protocol.Resource[resources.DiskArgs, resources.None] {
	type args = resources.DiskArgs
	type none = resources.None
	ensure := func(ctx context.Context, a args) error {
		return r.do(a.Hosted, func(d hypervisor.Driver) error { return d.EnsureDisk(ctx, a.Disk) })
	}
	return protocol.Resource[args, none]{
		Token:       resources.Disk,
		Description: "A data disk. It outlives its machine, grows in place, and is never replaced.",
		Create:      creating[none](ensure),
		Review: func(_ context.Context, c protocol.Change[args, none]) (protocol.Verdict, error) {
			return protocol.Verdict{}, r.refuseUnplanned(planOfDisk(c.Args), planOfDisk(c.New))
		},
		Update: updating[none](ensure),
		Read: func(ctx context.Context, s protocol.Stored[args, none]) (*none, error) {
			size, err := on(r, s.Args.Hosted, func(d hypervisor.Driver) (plan.Size, error) { return d.DiskSize(ctx, s.Args.Disk) })
			return present(size != 0, err)
		},
		Delete: func(ctx context.Context, s protocol.Stored[args, none]) error {
			if s.Declared {
				return errors.New("a data disk can't be replaced: it would come back empty.\n  To wipe it, remove it from the config and add it again")
			}
			return r.do(s.Args.Hosted, func(d hypervisor.Driver) error { return d.DeleteDisk(ctx, s.Args.Disk) })
		},
	}
}

func planOfDisk(a resources.DiskArgs) plan.Plan {
	machine := plan.Machine{Name: a.Machine, Hypervisor: a.Host.Name, Disks: map[string]plan.Disk{a.Name: {Size: a.Size, Storage: a.Storage}}, NICs: make([]plan.NIC, 1)}
	return planOfMachine(hypervisor.Machine{Machine: machine}, "")
}

func (r *run) cloudInit() protocol.Resource[resources.CloudInitArgs, resources.None] {
	type args = resources.CloudInitArgs
	type none = resources.None
	put := func(ctx context.Context, a args) error {
		packed, err := iso.Pack(cloudinit.Render(cloudinit.Machine{
			InstanceID: a.Machine + "-" + a.Owner, Hostname: cmp.Or(a.Hostname, a.Machine), User: a.User, NICs: a.NICs, Networks: a.Networks,
			ClientKey: pki.ClientKey(a.KeySeed), HostKey: pki.HostKey(a.KeySeed, a.Machine),
		}))
		if err != nil {
			return err
		}
		return r.do(a.Hosted, func(d hypervisor.Driver) error { return d.PutSeed(ctx, a.Seed, packed) })
	}
	return protocol.Resource[args, none]{
		Token:       resources.CloudInit,
		Description: "The NoCloud ISO for a machine's first boot. A later change reaches only a rebuilt machine.",
		Create:      creating[none](put),
		Update: func(ctx context.Context, c protocol.Change[args, none]) (none, error) {
			// The seed may be going elsewhere. An old token that no longer works means that it isn't.
			if old, err := r.drivers.For(c.Args.Host, c.Args.Owner); err == nil && c.Has("storage", "host") {
				_ = old.DeleteSeed(ctx, c.Args.Seed)
			}
			return none{}, put(ctx, c.New)
		},
		Read: func(ctx context.Context, s protocol.Stored[args, none]) (*none, error) {
			return present(on(r, s.Args.Hosted, func(d hypervisor.Driver) (bool, error) { return d.HasSeed(ctx, s.Args.Seed) }))
		},
		Delete: func(ctx context.Context, s protocol.Stored[args, none]) error {
			return r.do(s.Args.Hosted, func(d hypervisor.Driver) error { return d.DeleteSeed(ctx, s.Args.Seed) })
		},
	}
}
