package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
)

// needs gathers all that waits on the machine, so that one restart applies it all.
func (n *Node) needs(mark kube.RestartMark) plan.Restart {
	f := n.host.facts
	need := plan.Restart{Node: n.name()}
	for _, cause := range []struct {
		holds  bool
		effect plan.Effect
		reason string
	}{
		{f.version != n.args.K3sVersion, plan.RestartK3s, "k3s goes to " + string(n.args.K3sVersion)},
		{f.newConfig, plan.RestartK3s, "its config has changed"},
		{f.interrupted, plan.RestartK3s, "its last restart didn't finish"},
		{pki.Due(f.expires, time.Now()), plan.RestartK3s, "its certificates are due"},
		{n.machine.Pending || n.CPUsChanged, plan.StopAndStart, "its hardware has changed"},
		{f.newNetwork, plan.StopAndStart, "its network settings have changed"},
		{f.newDisks || len(n.machine.DisksOutside(n.args.Machine)) > 0, plan.StopAndStart, "its disks have changed"},
		{mark == kube.RebootWanted, plan.StopAndStart, "a reboot was asked for"},
	} {
		if cause.holds {
			need.Effect, need.Reasons = max(need.Effect, cause.effect), append(need.Reasons, cause.reason)
		}
	}
	return need
}

// update restarts a member if anything waits for that, and ends a restart that was cut short.
func (n *Node) update(ctx context.Context) error {
	node, registered, err := n.cluster.findNode(ctx, n.name())
	if err != nil {
		return err
	}
	mark := kube.Settled
	if registered {
		mark = node.Mark()
	}
	need := n.needs(mark)
	if !registered {
		// A kubelet registers only as it starts.
		need.Effect, need.Reasons = max(need.Effect, plan.RestartK3s), append(need.Reasons, "its Node is gone")
	}
	if need.Effect == plan.Live {
		if err := n.start(ctx); err != nil {
			return err
		}
		// A machine that was found stopped, and has just been started, is not back until it is Ready.
		// A node that was up and not Ready all along is no reason to hold an edit back.
		if mark == kube.Settled && !node.Silent() && node.Status.NodeInfo.BootID == n.host.facts.bootID {
			return nil
		}
		if err := n.awaitReady(ctx); err != nil {
			return err
		}
		return n.cluster.editNode(ctx, n.name(), kube.Node.Settle)
	}
	if err := n.host.stageRelease(ctx, n.args.K3sRelease, n.args.Airgap); err != nil {
		return err
	}
	return n.inTurn(ctx, func() error { return n.restart(ctx, need) })
}

func (c *Cluster) findNode(ctx context.Context, name string) (node kube.Node, registered bool, err error) {
	err = c.Try(ctx, "the Node "+name, shortLimit, func(ctx context.Context, api *kube.Client) error {
		node, err = api.Node(ctx, name)
		if registered = err == nil; errors.Is(err, kube.ErrNoNode) {
			return nil
		}
		return err
	})
	return node, registered, err
}

// restart is the roll's step: check, drain, activate, wait, uncordon.
func (n *Node) restart(ctx context.Context, need plan.Restart) error {
	if goAhead, err := n.checkRestart(ctx); err != nil || !goAhead {
		return err
	}
	progress.Note(ctx, "%s", need)
	if err := n.snapshotBeforeUpgrade(ctx); err != nil {
		return err
	}
	var wasUnready bool
	err := n.withoutReplicas(ctx, slices.Contains(n.machine.DisksOutside(n.args.Machine), plan.LonghornDisk), func() (err error) {
		wasUnready, err = n.drain(ctx)
		return err
	})
	if err != nil {
		return err
	}
	// A drain can take long, and another server may have failed meanwhile.
	if goAhead, err := n.checkRestart(ctx); err != nil || !goAhead {
		return errors.Join(err, n.cluster.editNode(ctx, n.name(), kube.Node.Uncordon))
	}
	if err := n.activate(ctx, need); err != nil {
		return err
	}
	if err := n.start(ctx); err != nil {
		return err
	}
	if !wasUnready {
		if err := n.awaitReady(ctx); err != nil {
			return err
		}
	}
	if err := n.cluster.editNode(ctx, n.name(), kube.Node.Settle); err != nil {
		return err
	}
	return n.cluster.awaitAPIAddress(ctx)
}

// checkRestart puts a restart off while it would cost quorum, so that the rest of the run can heal the cluster.
// Workers wait with the servers, since they must never run a later k3s.
func (n *Node) checkRestart(ctx context.Context) (goAhead bool, err error) {
	// The server that was restarted last may need a moment to settle.
	const grace = 10 * time.Second
	obstacle := errors.New("the servers go first")
	switch {
	case !n.isServer() && !n.roll.HasDeferred():
		return true, nil
	case n.isServer():
		if _, err := n.cluster.awaitQuorum(ctx, shortLimit); err != nil {
			return false, err
		}
		for deadline := time.Now().Add(grace); ; time.Sleep(time.Second) {
			q, err := n.cluster.observe(ctx)
			if err == nil && q.canRestart(n.member().Address) {
				return true, nil
			}
			if obstacle = cmp.Or(err, fmt.Errorf("etcd would lose its quorum: %s", q)); time.Now().After(deadline) || n.roll.HasDeferred() {
				break
			}
		}
	}
	if !n.mayDefer {
		return false, fmt.Errorf("%s was not restarted, because %w.\n"+
			"  Mend that server first: `pulumi up --refresh` starts or rebuilds a machine, and `k3svm replace NODE` rebuilds a broken one", n.name(), obstacle)
	}
	progress.Warn(ctx, "the restart of %s is put off, because %v", n.name(), obstacle)
	n.roll.postpone(n)
	return false, n.cluster.editNode(ctx, n.name(), func(node kube.Node) { node.SetMark(kube.Unfinished) })
}

func (n *Node) snapshotBeforeUpgrade(ctx context.Context) error {
	f := n.host.facts
	// Servers take turns, so this needs no lock. One that is down can take no snapshot.
	if !n.isServer() || f.version == n.args.K3sVersion || f.interrupted || n.roll.snapshotted {
		return nil
	}
	if _, err := n.cluster.readyClient(ctx, n.host.Address); err != nil {
		return nil //nolint:nilerr // The next server takes it.
	}
	progress.Status(ctx, "saving an etcd snapshot")
	if err := n.host.run(ctx, "save_snapshot", "before-"+strings.ReplaceAll(string(n.args.K3sVersion), "+", "-")); err != nil {
		return fmt.Errorf("saving an etcd snapshot before the upgrade: %w", err)
	}
	n.roll.snapshotted = true
	return nil
}

// drain cordons the node and moves its pods. It reports whether the node was up but not Ready, which
// a restart is not expected to mend. A drain that fails leaves the node in service.
func (n *Node) drain(ctx context.Context) (wasUnready bool, err error) {
	limit := time.Duration(n.args.Timeouts.Drain)
	var nodes map[string]kube.Node
	var api *kube.Client
	err = n.cluster.Try(ctx, "the list of nodes", shortLimit, func(ctx context.Context, ready *kube.Client) error {
		api = ready
		nodes, err = api.Nodes(ctx)
		return err
	})
	node, registered := nodes[n.name()]
	if err != nil || !registered {
		return true, err
	}
	// No pod can be moved off a node that is down, which the cluster notices only after a minute, or to a cluster that has no other.
	if node.Ready() != nil || n.host == nil || !n.host.facts.running || len(nodes) == 1 {
		return node.Ready() != nil && !node.Silent(), n.cluster.editNode(ctx, n.name(), kube.Node.Cordon)
	}
	if err := progress.Wait(ctx, "Longhorn's volumes to be healthy", limit, api.VolumesHealthy); err != nil {
		return false, err
	}
	if err := n.cluster.editNode(ctx, n.name(), kube.Node.Cordon); err != nil {
		return false, err
	}
	progress.Status(ctx, "draining %s", n.name())
	if err := api.Drain(ctx, n.name(), limit); err != nil {
		// This has to happen after Ctrl-C too.
		return false, errors.Join(err, n.cluster.editNode(context.WithoutCancel(ctx), n.name(), kube.Node.Uncordon))
	}
	return false, nil
}

// activate stops k3s, puts what is staged in place, and stops and starts the machine if that is needed.
func (n *Node) activate(ctx context.Context, need plan.Restart) error {
	if err := n.host.stageRelease(ctx, n.args.K3sRelease, n.args.Airgap); err != nil {
		return err
	}
	progress.Status(ctx, "activating k3s %s on %s", n.args.K3sVersion, n.name())
	if err := n.host.run(ctx, "activate"); err != nil {
		return err
	}
	n.host.facts.interrupted = true
	if need.Effect < plan.StopAndStart {
		return nil
	}
	if err := stopMachine(ctx, n.driver, n.name(), n.machine.DisksOutside(n.args.Machine)); err != nil {
		return err
	}
	n.machine.Disks = n.args.Machine.DiskNames()
	return n.startMachine(ctx)
}

// awaitReady waits until the node is Ready since its last boot, and its Cilium agent too.
func (n *Node) awaitReady(ctx context.Context) error {
	// In a new cluster no node is Ready before Cilium, which is installed after all have joined.
	if hasCilium, err := n.cluster.HasCilium(ctx); err != nil || !hasCilium {
		return err
	}
	return n.host.awaitService(ctx, n.name()+" to be Ready", n.cluster.joinLimit(), func(ctx context.Context) error {
		api, err := n.cluster.API(ctx)
		if err != nil {
			return err
		}
		node, err := api.Node(ctx, n.name())
		switch {
		case err != nil:
			return err
		case node.Status.NodeInfo.BootID != n.host.facts.bootID:
			return errors.New("its kubelet hasn't reported since the boot")
		case node.Ready() != nil:
			return node.Ready()
		default:
			return api.CiliumReady(ctx, n.name())
		}
	})
}
