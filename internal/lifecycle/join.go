package lifecycle

import (
	"context"
	"errors"
	"slices"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// join makes the machine a new member, whatever it or its name was before. Workers join side by side.
func (n *Node) join(ctx context.Context) error {
	if err := n.host.stageRelease(ctx, n.args.K3sRelease, n.args.Airgap); err != nil {
		return err
	}
	if n.isServer() {
		return n.inTurn(ctx, func() error { return n.enter(ctx) })
	}
	return n.enter(ctx)
}

func (n *Node) enter(ctx context.Context) error {
	h := n.host
	// A k3s that is still trying to join must not get in while its name is being cleared.
	if err := h.run(ctx, "stop_k3s"); err != nil {
		return err
	}
	q, err := n.cluster.awaitQuorum(ctx, n.cluster.joinLimit())
	if err != nil {
		return err
	}
	through := q.other(h.Address).Address
	if n.isServer() {
		if err := errors.Join(n.cluster.removeMember(ctx, q, n.member()), n.clearDeadMembers(ctx, q)); err != nil {
			return err
		}
	} else if n.args.APIAddress.IsValid() {
		if err := n.cluster.awaitAPIAddress(ctx); err != nil {
			return err
		}
		through = n.args.APIAddress
	}
	if err := n.cluster.deleteNode(ctx, n.name()); err != nil {
		return err
	}
	if err := h.run(ctx, "prepare", string(k3s.Joining(through, n.args.Taints)), h.nodePassword(n.args.Token)); err != nil {
		return err
	}
	if err := n.activate(ctx, n.needs(kube.Settled)); err != nil {
		return err
	}
	if err := n.start(ctx); err != nil {
		return err
	}
	return n.awaitReady(ctx)
}

// clearDeadMembers removes the members that can never come back, since etcd takes no new member
// while one is missing: those whose machines were rebuilt, and dead ones that the plan no longer names.
func (n *Node) clearDeadMembers(ctx context.Context, q quorum) error {
	planned := n.roll.plannedOr(n.args.Servers)
	for _, member := range q.members {
		if member.Address == n.member().Address || q.isReady(member.Address) {
			continue
		}
		server := resources.Member{Name: nodeName(member), Address: member.Address}
		if isPlanned := slices.Contains(planned, server); isPlanned && !n.isRebuilt(ctx, server) || !isPlanned && !q.isOurs(ctx, server) {
			continue
		}
		progress.Note(ctx, "%s can't come back as it was, so it is taken out of etcd", server.Name)
		if err := n.cluster.removeMember(ctx, q, server); err != nil {
			return err
		}
	}
	return nil
}

// isOurs tells our servers from one that someone joined by hand, which is not ours to remove.
func (q quorum) isOurs(ctx context.Context, server resources.Member) bool {
	node, err := q.ready[0].Node(ctx, server.Name)
	return err == nil && node.Managed()
}

func (n *Node) isRebuilt(ctx context.Context, server resources.Member) bool {
	other, err := openHost(ctx, n.args.Login, server, plan.Server, sshLimit/3)
	defer other.close()
	return err == nil && !other.holdsMembership()
}

// HasCilium reports whether Cilium has been installed, by Helm or by a controller that has taken it over.
func (c *Cluster) HasCilium(ctx context.Context) (has bool, err error) {
	err = c.Try(ctx, "the list of Helm releases", shortLimit, func(ctx context.Context, api *kube.Client) error {
		deployed, err := api.Revisions(ctx, kube.Deployed, plan.CiliumRelease)
		if has = len(deployed) > 0; !has && err == nil {
			has, err = api.CiliumUnreleased(ctx)
		}
		return err
	})
	return has, err
}
