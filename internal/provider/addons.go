package provider

import (
	"context"

	"github.com/k3svm/k3svm/internal/lifecycle"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

// volumeGuard depends on Longhorn's release, and so is deleted just before that is uninstalled.
func (r *run) volumeGuard() protocol.Resource[resources.Access, resources.None] {
	return protocol.Resource[resources.Access, resources.None]{
		Token:       resources.VolumeGuard,
		Description: "Lets Longhorn be uninstalled, but only once it has no volumes.",
		Create:      creating[resources.None](func(context.Context, resources.Access) error { return nil }),
		Delete: func(ctx context.Context, s protocol.Stored[resources.Access, resources.None]) error {
			if s.Declared {
				return nil
			}
			cluster := lifecycle.Cluster{Access: s.Args}
			if err := cluster.CheckStorage(ctx, &plan.Longhorn{}, nil).Err(); err != nil {
				return err
			}
			api, err := cluster.API(ctx)
			if err != nil {
				return err
			}
			return api.AllowLonghornUninstall(ctx)
		},
	}
}

// handover tells the program when to let go of Cilium. Pulumi's ignoreChanges wouldn't do: after a refresh,
// the Kubernetes provider undoes another's upgrade of a release that is still in the state.
func (r *run) handover() protocol.Resource[resources.Access, resources.HandoverState] {
	type state = resources.HandoverState
	type change = protocol.Change[resources.Access, state]
	look := func(ctx context.Context, access resources.Access) (state, error) {
		installed, err := (&lifecycle.Cluster{Access: access}).HasCilium(ctx)
		return state{Done: installed}, err
	}
	return protocol.Resource[resources.Access, state]{
		Token:       resources.Handover,
		Description: "Says whether Cilium is installed, and so can be left to the GitOps controller.",
		Create: func(ctx context.Context, access resources.Access) (string, state, error) {
			return created(look(ctx, access))
		},
		Review: func(_ context.Context, c change) (verdict protocol.Verdict, _ error) {
			if !c.State.Done {
				verdict.Outdated = []string{"done"}
			}
			return verdict, nil
		},
		Update: func(ctx context.Context, c change) (state, error) {
			if c.State.Done {
				return c.State, nil
			}
			return look(ctx, c.New)
		},
	}
}

func (r *run) tailnet() protocol.Resource[resources.TailnetArgs, resources.TailnetState] {
	type args = resources.TailnetArgs
	type state = resources.TailnetState
	join := func(ctx context.Context, a args) (state, error) {
		name, err := lifecycle.JoinTailnet(ctx, a)
		return state{DNSName: name}, err
	}
	return protocol.Resource[args, state]{
		Token:       resources.Tailnet,
		Description: "A node's login to a tailnet.",
		ReplaceOn:   []string{"machineId"},
		Create:      func(ctx context.Context, a args) (string, state, error) { return created(join(ctx, a)) },
		Update:      func(ctx context.Context, c protocol.Change[args, state]) (state, error) { return join(ctx, c.New) },
		Delete: func(ctx context.Context, s protocol.Stored[args, state]) error {
			if !r.isRebuilt(s.Args.Name, s.Args.MachineID) {
				lifecycle.LeaveTailnet(ctx, s.Args)
			}
			return nil
		},
	}
}
