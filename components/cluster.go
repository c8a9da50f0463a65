package components

import (
	"errors"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

const clusterToken = resources.Package + ":index:K3sCluster"

// K3sCluster is a k3s cluster with Cilium, and the machines that it runs on.
type K3sCluster struct {
	pulumi.ResourceState
	built

	Name        string
	NetworkCIDR netip.Prefix
	// Nodes lists the servers, then the workers.
	Nodes []NodeInfo
	// APIAddress is the zero value for a cluster that has none.
	APIAddress netip.Addr
	// APIEndpoint is host:6443, on the API address or else on the first server.
	APIEndpoint string
	// LoadBalancerRange is first-last, or empty.
	LoadBalancerRange string
	// IngressAddress is the zero value for a cluster that has none.
	IngressAddress netip.Addr
	// Tailnet is empty without Tailscale.
	Tailnet string
	// CiliumValues are the Helm release's exact values.
	CiliumValues pulumi.MapOutput

	// Kubeconfig is a secret, known once all nodes are Ready.
	Kubeconfig pulumi.StringOutput
	// Token is k3s's server token, a secret.
	Token pulumi.StringOutput
	// SSHPrivateKey is a secret that logs in to every node, and KnownHosts pins their host keys.
	SSHPrivateKey, KnownHosts pulumi.StringOutput
}

// NodeInfo describes one node.
type NodeInfo struct {
	Name    string
	Address netip.Addr
	Server  bool
	// Role is control-plane or worker.
	Role        string
	Tags        []string
	Description string
	// Proxmox is nil for a node on libvirt.
	Proxmox *ProxmoxInfo
}

// ProxmoxInfo says where Proxmox has a machine.
type ProxmoxInfo struct {
	VMID             pulumi.IntOutput
	Node             pulumi.StringOutput
	CloudInitStorage string
}

// K3sClusterArgs is one cluster, with the hypervisors and networks that it uses.
type K3sClusterArgs struct {
	Cluster
	Hypervisors map[string]Hypervisor
	Networks    map[string]Network
	SSH         SSH
	Timeouts    Timeouts
	// Protect makes `pulumi destroy` refuse. It defaults to true.
	Protect *bool
	// AllowDelete names the pools and data disks that an edit may remove.
	AllowDelete []string
	SiteOptions
}

// NewK3sCluster registers a cluster that stands alone, with a plan and keys of its own.
// For clusters that share a NAT network, use NewSite.
func NewK3sCluster(ctx *pulumi.Context, name string, args K3sClusterArgs, opts ...pulumi.ResourceOption) (*K3sCluster, error) {
	cluster := &K3sCluster{}
	base, err := standAlone(ctx, clusterToken, name, cluster, SiteArgs{
		Clusters: map[string]Cluster{name: args.Cluster}, Hypervisors: args.Hypervisors, Networks: args.Networks,
		SSH: args.SSH, Timeouts: args.Timeouts, Protect: args.Protect, AllowDelete: args.AllowDelete,
	}, args.SiteOptions, opts)
	if err != nil {
		return nil, err
	}
	return cluster, cluster.build(ctx, base, base.plan.Clusters[name])
}

// build stages on all machines at once, then activates one node at a time.
func (c *K3sCluster) build(ctx *pulumi.Context, base *foundation, cluster plan.Cluster) error {
	b := &clusterBuilder{machineBuilder: newMachineBuilder(ctx, base, c), cluster: cluster}
	b.registerIdentity()
	machines := b.machines()
	controlPlane := b.controlPlane(machines)
	nodes := b.nodes(machines, controlPlane)
	cilium := b.cilium(controlPlane, nodes)
	ready := b.ready(machines, nodes, cilium, b.addons(cilium.installed))

	c.done, c.Name, c.NetworkCIDR = ready, cluster.Name, base.plan.Networks[cluster.Network].CIDR
	c.APIAddress, c.APIEndpoint = cluster.APIAddress, k3s.Endpoint(cluster.APIHost())
	c.LoadBalancerRange, c.IngressAddress = cluster.LoadBalancerRange.String(), cluster.IngressAddress
	c.CiliumValues, c.Kubeconfig, c.Token = cilium.values, after(ready, b.identity.Kubeconfig), b.identity.Token
	c.SSHPrivateKey, c.KnownHosts = base.keys.PrivateKey, base.knownHosts(cluster.NodeList())
	if cluster.Tailscale != nil {
		c.Tailnet = cluster.Tailscale.Tailnet
	}
	for _, m := range machines {
		c.machineIDs = append(c.machineIDs, m.vm.ID())
		c.Nodes = append(c.Nodes, NodeInfo{
			Name: m.Name, Address: m.Address(), Server: m.Role == plan.Server, Role: m.Role.Title(),
			Tags: m.Tags, Description: m.Description, Proxmox: m.onProxmox(base.plan),
		})
	}
	return errors.Join(b.err, ctx.RegisterResourceOutputs(c, pulumi.Map{"apiEndpoint": pulumi.String(c.APIEndpoint)}))
}
