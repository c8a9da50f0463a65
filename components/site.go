package components

import (
	"errors"
	"fmt"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// Site is a whole stack: any number of clusters on shared hypervisors and networks, judged as one plan.
type Site struct {
	Clusters map[string]*K3sCluster
	// DefaultCluster is nil if there are several clusters and none is named as the default.
	DefaultCluster *K3sCluster
	// SSHPrivateKey logs in to every machine. It is a secret.
	SSHPrivateKey pulumi.StringOutput
	// KnownHosts pins the host keys of all machines.
	KnownHosts pulumi.StringOutput
	// AnsibleInventory and AnsibleInventoryYAML list all machines.
	AnsibleInventory, AnsibleInventoryYAML string
}

// SiteOptions holds what a stack file doesn't.
type SiteOptions struct {
	// SecretValues stores each cluster's cilium.values as a secret.
	SecretValues bool
}

// NewSite registers a site's resources. The error for bad arguments lists every problem, and nothing is registered then.
func NewSite(ctx *pulumi.Context, name string, args SiteArgs, options SiteOptions, opts ...pulumi.ResourceOption) (*Site, error) {
	p, err := resolve(args)
	if err != nil {
		return nil, err
	}
	base := newFoundation(&registrar{ctx: ctx, common: opts}, name, p, options)
	hosts := inventory.Of(p)
	site := &Site{
		Clusters: map[string]*K3sCluster{}, SSHPrivateKey: base.keys.PrivateKey, KnownHosts: base.knownHosts(p.Nodes()),
		AnsibleInventory: hosts.INI(), AnsibleInventoryYAML: hosts.YAML(),
	}
	for _, planned := range p.ClusterList() {
		cluster := &K3sCluster{}
		if err := errors.Join(base.err, ctx.RegisterComponentResource(clusterToken, planned.Name, cluster, opts...)); err != nil {
			return nil, err
		}
		if err := cluster.build(ctx, base, planned); err != nil {
			return nil, err
		}
		site.Clusters[planned.Name] = cluster
	}
	site.DefaultCluster = site.Clusters[p.DefaultCluster]
	return site, base.err
}

// foundation is what a plan's clusters share.
type foundation struct {
	plan     plan.Plan
	options  SiteOptions
	provider pulumi.ProviderResource
	owner    pulumi.StringOutput
	keys     *keysResource
	networks map[string]pulumi.Resource
	// reservations are the addresses in IPAM, by machine name or "cluster NAME".
	reservations map[string]pulumi.Resource
	err          error
}

// newFoundation registers the Plan. All else takes its id as the owner, and so waits for its verdict.
func newFoundation(r *registrar, name string, p plan.Plan, options SiteOptions) *foundation {
	// The provider keeps what one plan's resources share in a run, so each plan has its own.
	r.provider = register[pulumi.ProviderResourceState](r, resources.Provider, name, resources.Config{Protect: p.Protect}, nil)
	planned := register[plain](r, resources.Plan, name, resources.PlanArgs{Plan: p}, nil, deleteFirst, pulumi.Protect(p.Protect))
	f := &foundation{plan: p, options: options, provider: r.provider, owner: planned.ID().ToStringOutput(), networks: map[string]pulumi.Resource{}}
	f.keys = register[keysResource](r, resources.Keys, name, resources.KeysArgs{}, f.ownership(), deleteFirst)
	for _, network := range plan.Sorted(p.Networks) {
		if network.Hypervisor != "" {
			args := resources.NetworkArgs{Hosted: f.hosted(network.Hypervisor), Network: network}
			f.networks[network.Name] = register[plain](r, resources.Network, network.Name, args, f.ownership(), deleteFirst)
		}
	}
	f.err = r.err
	return f
}

func (f *foundation) ownership() pulumi.Map { return pulumi.Map{"owner": f.owner} }

func (f *foundation) hosted(hypervisor string) resources.Hosted {
	return resources.Hosted{Host: f.plan.Hypervisors[hypervisor]}
}

func (f *foundation) login() (resources.Login, pulumi.Map) {
	return resources.Login{User: f.plan.SSH.User}, pulumi.Map{"owner": f.owner, "keySeed": f.keys.Seed}
}

func (f *foundation) knownHosts(nodes []plan.Node) pulumi.StringOutput {
	// Public keys derive from the secret seed, but give nothing of it away.
	return pulumi.Unsecret(f.keys.Seed.ApplyT(func(seed string) string {
		var lines strings.Builder
		for _, node := range nodes {
			fmt.Fprintf(&lines, "%s,%s %s\n", node.Name, node.Address(), pki.HostKey(secret.Text(seed), node.Name).Public())
		}
		return lines.String()
	})).(pulumi.StringOutput)
}
