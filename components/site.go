package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/inventory"
	"github.com/k3svm/k3svm/internal/plan"
)

// Site is a whole stack: any number of clusters and guests on shared hypervisors and networks, judged as one plan.
type Site struct {
	Clusters map[string]*K3sCluster
	// DefaultCluster is nil unless there is just one cluster, or one is named as the default.
	DefaultCluster *K3sCluster
	Guests         map[string]*Guest
	// SSHPrivateKey logs in to every machine. It is a secret.
	SSHPrivateKey pulumi.StringOutput
	// KnownHosts pins the host keys of all machines.
	KnownHosts pulumi.StringOutput
	// AnsibleInventory and AnsibleInventoryYAML list all machines.
	AnsibleInventory, AnsibleInventoryYAML string
}

// SiteOptions holds what a stack file doesn't.
type SiteOptions struct {
	// SecretValues stores the values of each Helm release that is given any as a secret.
	SecretValues bool
}

// NewSite registers a site's resources. The error for bad arguments lists every problem, and nothing is registered then.
func NewSite(ctx *pulumi.Context, name string, args SiteArgs, options SiteOptions, opts ...pulumi.ResourceOption) (*Site, error) {
	read, err := resolve(ctx, args)
	if err != nil {
		return nil, err
	}
	r, p := &registrar{ctx: ctx, common: opts}, read.plan
	base, hosts := newFoundation(r, name, read, options), inventory.Of(p)
	site := &Site{
		Clusters: map[string]*K3sCluster{}, Guests: map[string]*Guest{}, SSHPrivateKey: base.keys.PrivateKey, KnownHosts: base.knownHosts(p.Machines()),
		AnsibleInventory: hosts.INI(), AnsibleInventoryYAML: hosts.YAML(),
	}
	var done []pulumi.Resource
	var machineIDs pulumi.Array
	for name, planned := range plan.Sorted(p.Guests) {
		g := &Guest{}
		if r.fail(untraced(func() error { return ctx.RegisterComponentResource(guestToken, name, g, opts...) })) || r.fail(g.build(ctx, base, planned)) {
			return nil, r.err
		}
		site.Guests[name], done, machineIDs = g, append(done, g.done), append(machineIDs, g.machineIDs...)
	}
	done = append(done, base.publishDNS(r, done)...)
	for name, planned := range plan.Sorted(p.Clusters) {
		c := &K3sCluster{}
		if r.fail(ctx.RegisterComponentResource(clusterToken, name, c, opts...)) || r.fail(c.build(ctx, base, planned)) {
			return nil, r.err
		}
		site.Clusters[name], done, machineIDs = c, append(done, c.done), append(machineIDs, c.machineIDs...)
	}
	site.DefaultCluster = site.Clusters[p.DefaultCluster]
	base.ansible(r, name, done, machineIDs)
	return site, r.err
}
