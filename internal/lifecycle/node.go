package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/kube"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/resources"
)

// Node is the only thing that joins, restarts or removes a member of a cluster.
type Node struct {
	args    resources.NodeArgs
	cluster *Cluster
	driver  hypervisor.Driver
	roll    *Roll
	// CPUsChanged asks for a restart although the hypervisor may have plugged the CPUs in: a kubelet counts them once.
	CPUsChanged bool
	// mayDefer is unset for a restart's second chance.
	mayDefer bool

	host    *host
	machine hypervisor.Status
}

// NewNode prepares the work on one node.
func NewNode(args resources.NodeArgs, driver hypervisor.Driver, roll *Roll) *Node {
	return &Node{args: args, cluster: &Cluster{args.Access}, driver: driver, roll: roll, mayDefer: true}
}

func (n *Node) name() string { return n.args.Machine.Name }

func (n *Node) member() resources.Member {
	return resources.Member{Name: n.name(), Address: n.args.Machine.Address()}
}

func (n *Node) isServer() bool { return n.args.Role == plan.Server }

func (n *Node) inTurn(ctx context.Context, work func() error) error {
	return n.roll.inTurn(ctx, n.args.Pool, n.args.MaxUnavailable, work)
}

// Converge makes the machine a working member that runs what is staged on it.
func (n *Node) Converge(ctx context.Context) (resources.NodeState, error) {
	defer func() { n.host.close() }()
	if err := n.reachMachine(ctx); err != nil {
		return resources.NodeState{}, err
	}
	hadStorage := slices.Contains(n.machine.Disks, plan.LonghornDisk)
	err := n.beMember(ctx)
	if err == nil {
		err = n.cluster.editNode(ctx, n.name(), func(node kube.Node) { node.SetLabelsAndTaints(n.args.Labels, n.args.Taints) })
	}
	if err != nil {
		return resources.NodeState{}, err
	}
	// This follows the labels, or Longhorn would make itself a disk again.
	if hadStorage && !slices.Contains(n.machine.Disks, plan.LonghornDisk) {
		n.tidyStorage(ctx, (*kube.Client).ForgetLonghornDisk)
	}
	return resources.NodeState{Expires: n.host.facts.expires}, nil
}

func (n *Node) beMember(ctx context.Context) error {
	if _, isJoining := n.roll.joining.LoadAndDelete(n.name()); isJoining {
		return n.start(ctx)
	}
	switch isMember, err := n.findMembership(ctx); {
	case err != nil:
		return err
	case isMember && n.host.holdsMembership():
		return n.update(ctx)
	default:
		return n.join(ctx)
	}
}

// reachMachine opens a shell. It starts a machine that is off, and resets a dead one that has new hardware waiting.
func (n *Node) reachMachine(ctx context.Context) (err error) {
	if n.machine, err = n.driver.Inspect(ctx, n.args.Machine); err != nil {
		return err
	}
	if !n.machine.Running {
		return n.startMachine(ctx)
	}
	n.host, err = openHost(ctx, n.args.Login, n.member(), n.args.Role, sshLimit)
	if err == nil || !n.machine.Pending || !n.isSilent(ctx) {
		return err
	}
	progress.Note(ctx, "%s answers neither SSH nor the cluster, so it is powered off to get its new hardware", n.name())
	if err := n.driver.Shutdown(ctx, n.name(), true); err != nil {
		return err
	}
	return n.startMachine(ctx)
}

// isSilent reports whether the cluster has lost touch with the node. In doubt, it hasn't.
func (n *Node) isSilent(ctx context.Context) bool {
	api, err := n.cluster.API(ctx)
	if err != nil {
		return false
	}
	node, err := api.Node(ctx, n.name())
	return errors.Is(err, kube.ErrNoNode) || err == nil && node.Silent()
}

func (n *Node) startMachine(ctx context.Context) error {
	n.host.close()
	shell, err := Boot(ctx, n.driver, n.args.Login, n.member(), time.Duration(n.args.Timeouts.Boot), nil)
	if err != nil {
		return err
	}
	n.host = &host{Member: n.member(), role: n.args.Role, shell: shell}
	n.machine.Pending, n.CPUsChanged = false, false
	return n.host.readFacts(ctx)
}

// findMembership asks the cluster whether it knows the node. If no server is ready, it first does
// what this node can to bring one back.
func (n *Node) findMembership(ctx context.Context) (isMember bool, err error) {
	if _, err := n.cluster.API(ctx); err != nil {
		if err := n.revive(ctx, err); err != nil {
			return false, err
		}
	}
	if !n.isServer() {
		_, isMember, err = n.cluster.findNode(ctx, n.name())
		return isMember, err
	}
	err = n.cluster.Try(ctx, "etcd's members", shortLimit, func(ctx context.Context, api *kube.Client) error {
		members, err := api.EtcdMembers(ctx, n.args.Token)
		_, isMember = memberAt(members, n.member().Address)
		return err
	})
	return isMember, err
}

// revive starts this node's k3s with the data that it has. It never founds a cluster.
func (n *Node) revive(ctx context.Context, cause error) error {
	const wayOut = "k3svm never founds a second, empty cluster. Start the other servers, or bring the cluster back with `k3svm restore`"
	h := n.host
	canResume := n.isServer() && h.facts.etcdData && (h.facts.installed || len(n.args.Servers) == 1)
	if !canResume {
		if _, err := n.cluster.awaitQuorum(ctx, min(n.cluster.joinLimit(), shortLimit)); err != nil {
			return fmt.Errorf("%s has no cluster to join: %w.\n  %s", n.name(), cause, wayOut)
		}
		return nil
	}
	if !h.facts.installed {
		// The only server was rebuilt, and its etcd disk still holds the cluster.
		if err := h.run(ctx, "introduce", string(k3s.Joining(h.Address, nil)), h.nodePassword(n.args.Token)); err != nil {
			return err
		}
	}
	if !h.facts.installed || h.facts.interrupted {
		if err := n.activate(ctx, n.needs(kube.Settled)); err != nil {
			return err
		}
	}
	if err := n.start(ctx); err != nil {
		return fmt.Errorf("%w\n  %s", err, wayOut)
	}
	return nil
}

// start starts k3s if it isn't running, and waits until the node is a full member.
func (n *Node) start(ctx context.Context) error {
	if err := n.host.run(ctx, "start_k3s"); err != nil {
		return err
	}
	what := n.name() + " to join"
	if n.isServer() {
		what += " and vote in etcd"
	}
	err := n.host.awaitService(ctx, what, n.cluster.joinLimit(), func(ctx context.Context) error {
		return n.cluster.checkMember(ctx, n.member(), n.args.Role)
	})
	if err != nil || !n.host.facts.interrupted {
		return err
	}
	return n.host.settle(ctx, n.args.K3sVersion)
}

// checkMember returns nil once the node is registered and, if it is a server, ready and voting.
func (c *Cluster) checkMember(ctx context.Context, member resources.Member, role plan.Role) error {
	var api *kube.Client
	var err error
	if role == plan.Agent {
		api, err = c.API(ctx)
	} else {
		api, err = c.checkVoter(ctx, member)
	}
	if err == nil {
		_, err = api.Node(ctx, member.Name)
	}
	return err
}

func (c *Cluster) checkVoter(ctx context.Context, server resources.Member) (*kube.Client, error) {
	api, err := c.readyClient(ctx, server.Address)
	if err != nil {
		return nil, err
	}
	members, err := api.EtcdMembers(ctx, c.Token)
	if err == nil && !(quorum{members: members}).votes(server.Address) {
		err = errors.New("it doesn't vote yet")
	}
	return api, err
}
