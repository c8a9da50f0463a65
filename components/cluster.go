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

// ProxmoxInfo says where Proxmox has a node.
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
	p, err := resolve(SiteArgs{
		Clusters: map[string]Cluster{name: args.Cluster}, Hypervisors: args.Hypervisors, Networks: args.Networks,
		SSH: args.SSH, Timeouts: args.Timeouts, Protect: args.Protect, AllowDelete: args.AllowDelete,
	})
	if err != nil {
		return nil, err
	}
	cluster := &K3sCluster{}
	if err := ctx.RegisterComponentResource(clusterToken, name, cluster, opts...); err != nil {
		return nil, err
	}
	base := newFoundation(cluster.children(ctx), name, p, args.SiteOptions)
	if base.err != nil {
		return nil, base.err
	}
	return cluster, cluster.build(ctx, base, p.Clusters[name])
}

func (c *K3sCluster) children(ctx *pulumi.Context) *registrar {
	return &registrar{ctx: ctx, common: []pulumi.ResourceOption{pulumi.Parent(c)}}
}

// clusterBuilder registers one cluster's resources.
type clusterBuilder struct {
	*registrar
	base     *foundation
	cluster  plan.Cluster
	identity *identityResource
	// access and accessLinks are the inputs of all that talks to the cluster.
	access      resources.Access
	accessLinks pulumi.Map
}

// build stages on all machines at once, then activates one node at a time.
func (c *K3sCluster) build(ctx *pulumi.Context, base *foundation, cluster plan.Cluster) error {
	b := &clusterBuilder{registrar: c.children(ctx), base: base, cluster: cluster}
	b.provider = base.provider
	b.registerIdentity()
	machines, err := b.machines()
	if err != nil {
		return err
	}
	controlPlane := b.controlPlane(machines)
	// Deleting the cluster takes all that is inside it, so a destroy needs only the hypervisor.
	inside := pulumi.DeletedWith(controlPlane)
	nodes := b.nodes(machines, controlPlane, inside)
	cilium, err := b.cilium(nodes, inside)
	if err != nil {
		return err
	}
	ready := b.ready(nodes, cilium)

	c.Name, c.NetworkCIDR = cluster.Name, base.plan.Networks[cluster.Network].CIDR
	c.APIAddress, c.APIEndpoint, c.LoadBalancerRange = cluster.APIAddress, k3s.Endpoint(cluster.APIHost()), cluster.LoadBalancerRange.String()
	c.CiliumValues, c.Kubeconfig, c.Token = cilium.values, b.kubeconfigAfter(ready), b.identity.Token
	c.SSHPrivateKey, c.KnownHosts = base.keys.PrivateKey, base.knownHosts(cluster.NodeList())
	for _, m := range machines {
		c.Nodes = append(c.Nodes, m.info(base.plan))
	}
	return errors.Join(b.err, ctx.RegisterResourceOutputs(c, pulumi.Map{"apiEndpoint": pulumi.String(c.APIEndpoint)}))
}

func (b *clusterBuilder) registerIdentity() {
	args := resources.IdentityArgs{Cluster: b.cluster.Name, APIHost: b.cluster.APIHost()}
	b.identity = register[identityResource](b.registrar, resources.Identity, b.cluster.Name, args, b.base.ownership(), deleteFirst)
	b.access = resources.Access{
		Cluster: b.cluster.Name, Servers: resources.ServersOf(b.cluster),
		APIAddress: b.cluster.APIAddress, Timeouts: b.base.plan.Timeouts,
	}
	b.accessLinks = with(b.base.ownership(), pulumi.Map{"kubeconfig": b.identity.Kubeconfig, "token": b.identity.Token})
}

// kubeconfigAfter stays unknown until the resource exists.
func (b *clusterBuilder) kubeconfigAfter(resource pulumi.CustomResource) pulumi.StringOutput {
	return pulumi.All(b.identity.Kubeconfig, resource.ID()).ApplyT(func(values []any) string { return values[0].(string) }).(pulumi.StringOutput)
}

func (b *clusterBuilder) controlPlane(machines []machine) *plain {
	var bootstraps []pulumi.Resource
	for _, m := range machines {
		if m.Role == plan.Server {
			bootstraps = append(bootstraps, m.bootstrap)
		}
	}
	login, loginLinks := b.base.login()
	args := resources.ControlPlaneArgs{Access: b.access, Login: login, K3s: b.cluster.K3s, CiliumVersion: b.cluster.Cilium.Version}
	links := with(with(b.accessLinks, loginLinks), pulumi.Map{"agentToken": b.identity.AgentToken, "tlsFiles": b.identity.TLSFiles})
	return register[plain](b.registrar, resources.ControlPlane, b.cluster.Name, args, links, dependsOn(bootstraps...))
}

// nodes chains the servers, so that a failure stops the roll. Workers follow the last server: they join
// side by side, and the provider lets them restart only in batches.
func (b *clusterBuilder) nodes(machines []machine, controlPlane pulumi.Resource, inside pulumi.ResourceOption) map[string]*plain {
	login, loginLinks := b.base.login()
	nodes, previous := map[string]*plain{}, controlPlane
	for _, m := range machines {
		args := resources.NodeArgs{
			Access: b.access, Login: login, Host: b.base.plan.Hypervisors[m.Hypervisor], Machine: m.planned,
			Role: m.Role, Pool: m.Pool, MaxUnavailable: m.MaxUnavailable, Labels: m.Labels, Taints: m.Taints,
			K3sVersion: b.cluster.K3s.Version, K3sRelease: b.cluster.K3s.Release,
		}
		links := with(with(b.accessLinks, loginLinks), pulumi.Map{"machineId": m.vm.ID(), "machineRevision": m.vm.Revision, "bootstrap": m.bootstrap.Stdout})
		nodes[m.Name] = register[plain](b.registrar, resources.Node, m.Name, args, links, dependsOn(controlPlane, previous), inside, deleteFirst)
		if m.Role == plan.Server {
			previous = nodes[m.Name]
		}
	}
	return nodes
}

// ready is also the first resource that a destroy reaches, so site:protect stops that with the state still whole.
func (b *clusterBuilder) ready(nodes map[string]*plain, cilium cilium) *plain {
	ids := pulumi.Map{}
	for name, node := range nodes {
		ids[name] = node.ID()
	}
	links := with(b.accessLinks, pulumi.Map{"nodes": ids, "ciliumRevision": cilium.release.Status.MapIndex(pulumi.String("revision"))})
	return register[plain](b.registrar, resources.Ready, b.cluster.Name, resources.ReadyArgs{Access: b.access}, links, dependsOn(cilium.last))
}
