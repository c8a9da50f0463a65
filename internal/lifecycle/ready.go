package lifecycle

import (
	"context"
	"fmt"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Finish is a run's last gate. It makes the restarts that were put off, now that the run has healed what
// it can, and waits until all nodes are Ready with a current Cilium, and the API address answers.
func (c *Cluster) Finish(ctx context.Context, names []string, roll *Roll) error {
	for _, node := range roll.takeDeferred() {
		node.mayDefer = false
		if _, err := node.Converge(ctx); err != nil {
			return err
		}
	}
	// A kubelet that has just started reports within seconds. One that stays silent is down.
	const silenceLimit = time.Minute
	start := time.Now()
	err := c.Try(ctx, "all nodes to be Ready", c.joinLimit(), func(ctx context.Context, api *kube.Client) error {
		nodes, err := api.Nodes(ctx)
		if err != nil {
			return err
		}
		var waiting []error
		for _, name := range names {
			switch node, registered := nodes[name]; {
			case (!registered || node.Silent()) && time.Since(start) > silenceLimit:
				return progress.Final(fmt.Errorf("%s is down.\n  `pulumi up --refresh` starts or rebuilds its machine, and `k3svm replace %[1]s` rebuilds a broken one", name))
			case !registered:
				waiting = append(waiting, fmt.Errorf("%s: %w", name, kube.ErrNoNode))
			case node.Ready() != nil:
				waiting = append(waiting, node.Ready())
			}
		}
		switch len(waiting) {
		case 0:
			return api.CiliumRolledOut(ctx)
		case 1:
			return waiting[0]
		default:
			return fmt.Errorf("%w, and %d more", waiting[0], len(waiting)-1)
		}
	})
	if err != nil {
		return err
	}
	return c.awaitAPIAddress(ctx)
}

// WarnIfDegraded tells a preview why restarts may have to wait.
func (c *Cluster) WarnIfDegraded(ctx context.Context) {
	if q, err := c.observe(ctx); err == nil && len(q.ready) < q.voters() {
		progress.Warn(ctx, "etcd is degraded: %s. No server is taken down while that would cost the quorum", q)
	}
}

// Survey is the cluster's nodes and etcd members at one moment.
type Survey struct {
	Nodes   map[string]kube.Node
	members []kube.EtcdMember
}

// Survey reads the cluster once, for the review of all its nodes.
func (c *Cluster) Survey(ctx context.Context) (s Survey, err error) {
	api, err := c.API(ctx)
	if err != nil {
		return s, err
	}
	if s.Nodes, err = api.Nodes(ctx); err != nil {
		return s, err
	}
	s.members, err = api.EtcdMembers(ctx, c.Token)
	return s, err
}

// Outdated names what the cluster shows to be left to do for a node, whatever the state says.
func (s Survey) Outdated(args resources.NodeArgs) []string {
	node, registered := s.Nodes[args.Machine.Name]
	switch {
	case !registered || args.Role == plan.Server && !(quorum{members: s.members}).votes(args.Machine.Address()):
		return []string{"membership"}
	case node.Mark() != kube.Settled:
		return []string{"restart"}
	case !node.Has(args.Labels, args.Taints):
		return []string{"labels"}
	default:
		return nil
	}
}
