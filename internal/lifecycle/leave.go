package lifecycle

import (
	"context"
	"errors"
	"fmt"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/progress"
)

// Leave drains the node, takes it out of etcd and deletes its Node. Only then may its machine go.
// If it is not to come back with its disks, Longhorn's replicas leave first.
func (n *Node) Leave(ctx context.Context, forGood bool) (err error) {
	defer func() { n.host.close() }()
	if n.machine, err = n.driver.Inspect(ctx, n.args.Machine); err != nil {
		return err
	}
	unreachable := errors.New("its machine can't be reached")
	if n.machine.Running {
		n.host, unreachable = openHost(ctx, n.args.Login, n.member(), n.args.Role, sshLimit/3)
	}
	return n.inTurn(ctx, func() error {
		if err := n.leave(ctx, unreachable, forGood); err != nil {
			return fmt.Errorf("%s stays in the cluster: %w", n.name(), err)
		}
		return nil
	})
}

func (n *Node) leave(ctx context.Context, unreachable error, forGood bool) error {
	q, err := n.checkLeave(ctx)
	if err != nil {
		return err
	}
	// A server that still works must be told not to join again. Any other node can go without a word.
	if unreachable != nil && q.isReady(n.member().Address) {
		return unreachable
	}
	if err := n.withoutReplicas(ctx, forGood, func() error { _, err := n.drain(ctx); return err }); err != nil {
		return err
	}
	if n.isServer() {
		if err := n.leaveEtcd(ctx); err != nil {
			return err
		}
	}
	if n.host != nil {
		if err := n.host.run(ctx, "uninstall"); err != nil {
			return err
		}
	}
	if err := n.cluster.deleteNode(ctx, n.name()); err != nil {
		return err
	}
	if forGood {
		n.tidyStorage(ctx, (*kube.Client).ForgetLonghornNode)
	}
	return n.cluster.awaitAPIAddress(ctx)
}

func (n *Node) checkLeave(ctx context.Context) (quorum, error) {
	q, err := n.cluster.awaitQuorum(ctx, min(n.cluster.joinLimit(), shortLimit))
	if err != nil || !n.isServer() {
		return q, err
	}
	// Of several servers that leave, the dead ones go first, whatever order the engine has chosen.
	if len(q.ready) < q.voters() {
		if err := n.clearDeadMembers(ctx, q); err != nil {
			return q, err
		}
		if q, err = n.cluster.awaitQuorum(ctx, shortLimit); err != nil {
			return q, err
		}
	}
	return q, q.checkRemoval(n.member().Address, len(n.roll.plannedOr(n.args.Servers)))
}

// leaveEtcd removes the member while it still runs: of two voters, neither has a quorum alone.
func (n *Node) leaveEtcd(ctx context.Context) error {
	q, err := n.checkLeave(ctx)
	if err != nil {
		return errors.Join(err, n.cluster.editNode(ctx, n.name(), kube.Node.Uncordon))
	}
	if n.host != nil {
		progress.Status(ctx, "handing on the API address")
		if err := n.host.run(ctx, "begin_leaving"); err != nil {
			return err
		}
	}
	return n.cluster.removeMember(ctx, q, n.member())
}
