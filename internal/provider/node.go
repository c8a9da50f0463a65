package provider

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

type (
	storedNode = protocol.Stored[resources.NodeArgs, resources.NodeState]
	nodeChange = protocol.Change[resources.NodeArgs, resources.NodeState]
)

// node has no Read. The Node of a machine that is gone stays in the state, so that its member still leaves etcd
// if the next edit removes it.
func (r *run) node() protocol.Resource[resources.NodeArgs, resources.NodeState] {
	return protocol.Resource[resources.NodeArgs, resources.NodeState]{
		Token:       resources.Node,
		Description: "A machine's place in a cluster. It alone joins, restarts and removes a member, behind a quorum check.",
		ReplaceOn:   []string{"machineId"},
		Volatile:    []string{"expires"},
		Create: func(ctx context.Context, args resources.NodeArgs) (string, resources.NodeState, error) {
			return created(r.converge(ctx, args, false))
		},
		Review: r.reviewNode,
		Update: func(ctx context.Context, c nodeChange) (resources.NodeState, error) {
			return r.converge(ctx, c.New, c.Args.Machine.Hardware.CPUs != c.New.Machine.Hardware.CPUs)
		},
		Delete: func(ctx context.Context, s storedNode) error {
			// If the machine has been rebuilt already, what is left of the old node is cleared as the new one joins.
			if r.isRebuilt(s.Args.Machine.Name, s.Args.MachineID) {
				return nil
			}
			// A replacement deletes the Node before the program has declared it again, so the plan is asked.
			_, comesBack := r.planned(s.Args.Cluster).Nodes[s.Args.Machine.Name]
			return r.do(hostOf(s.Args), func(d hypervisor.Driver) error {
				return lifecycle.NewNode(s.Args, d, r.roll(s.Args.Cluster)).Leave(ctx, !comesBack)
			})
		},
	}
}

func hostOf(args resources.NodeArgs) resources.Hosted {
	return resources.Hosted{Owned: args.Owned, Host: args.Host}
}

func (r *run) converge(ctx context.Context, args resources.NodeArgs, cpusChanged bool) (resources.NodeState, error) {
	return on(r, hostOf(args), func(d hypervisor.Driver) (resources.NodeState, error) {
		node := lifecycle.NewNode(args, d, r.roll(args.Cluster))
		node.CPUsChanged = cpusChanged
		return node.Converge(ctx)
	})
}

// reviewNode asks the cluster, since the state knows nothing of a run that was killed or has failed.
func (r *run) reviewNode(ctx context.Context, c nodeChange) (verdict protocol.Verdict, _ error) {
	if len(c.Changed) > 0 {
		return verdict, nil
	}
	survey, err := r.surveys.Get(c.New.Cluster, func() (lifecycle.Survey, error) {
		survey, err := (&lifecycle.Cluster{Access: c.New.Access}).Survey(ctx)
		if err != nil {
			progress.Warn(ctx, "%v", err)
		}
		return survey, err
	})
	switch {
	case err != nil:
		verdict.Outdated = []string{"membership"}
	case pki.Due(c.State.Expires, time.Now()):
		progress.Note(ctx, "%s restarts k3s to renew its certificates, which end on %s", c.New.Machine.Name, c.State.Expires.Format(time.DateOnly))
		verdict.Outdated = []string{"expires"}
	default:
		verdict.Outdated = survey.Outdated(c.New)
	}
	return verdict, nil
}

func (r *run) ready() protocol.Resource[resources.ReadyArgs, resources.None] {
	type change = protocol.Change[resources.ReadyArgs, resources.None]
	finish := func(ctx context.Context, args resources.ReadyArgs) error {
		cluster := lifecycle.Cluster{Access: args.Access}
		return cluster.Finish(ctx, slices.Sorted(maps.Keys(args.Nodes)), r.roll(args.Cluster))
	}
	return protocol.Resource[resources.ReadyArgs, resources.None]{
		Token:       resources.Ready,
		Description: "A cluster's last gate: it makes the restarts that were put off, and waits until all nodes are Ready.",
		Create:      creating[resources.None](finish),
		Review: func(_ context.Context, c change) (verdict protocol.Verdict, _ error) {
			if r.roll(c.Args.Cluster).HasDeferred() {
				verdict.Outdated = []string{"restarts"}
			}
			return verdict, nil
		},
		Update: updating[resources.None](finish),
	}
}
