package components

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/openssh"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// foundation is what a plan's clusters and guests share.
type foundation struct {
	resolved
	options  SiteOptions
	provider pulumi.ProviderResource
	owner    pulumi.StringOutput
	keys     *keysResource
	networks map[string]pulumi.Resource
	// reservations are the addresses in IPAM, by machine name or "cluster NAME".
	reservations map[string]pulumi.Resource
}

// newFoundation registers the Plan. All else takes its id as the owner, and so waits for its verdict.
func newFoundation(r *registrar, name string, read resolved, options SiteOptions) *foundation {
	p := read.plan
	// The provider keeps what one plan's resources share in a run, so each plan has its own.
	r.provider = register[pulumi.ProviderResourceState](r, resources.Provider, name, resources.Config{Protect: p.Protect, DeclaredIDs: p.DeclaredIDs}, nil)
	planned := register[plain](r, resources.Plan, name, resources.PlanArgs{Plan: p}, nil, deleteFirst, pulumi.Protect(p.Protect), dependsOn(read.sources...))
	f := &foundation{resolved: read, options: options, provider: r.provider, owner: planned.ID().ToStringOutput(), networks: map[string]pulumi.Resource{}}
	f.keys = register[keysResource](r, resources.Keys, name, resources.KeysArgs{}, f.ownership(), deleteFirst)
	for _, network := range plan.Sorted(p.Networks) {
		if network.Hypervisor != "" {
			args := resources.NetworkArgs{Hosted: f.hosted(network.Hypervisor), Network: network}
			f.networks[network.Name] = register[plain](r, resources.Network, network.Name, args, f.ownership(), deleteFirst)
		}
	}
	f.reserveAddresses(r)
	return f
}

// standAlone registers a component with a foundation of its own below it.
func standAlone(ctx *pulumi.Context, token, name string, component pulumi.Resource, args SiteArgs, options SiteOptions, opts []pulumi.ResourceOption) (*foundation, error) {
	read, err := resolve(ctx, args)
	if err == nil {
		err = ctx.RegisterComponentResource(token, name, component, opts...)
	}
	if err != nil {
		return nil, err
	}
	r := childrenOf(ctx, component)
	return newFoundation(r, name, read, options), r.err
}

func (f *foundation) ownership() pulumi.Map { return pulumi.Map{"owner": f.owner} }

func (f *foundation) hosted(hypervisor string) resources.Hosted {
	return resources.Hosted{Host: f.plan.Hypervisors[hypervisor]}
}

func (f *foundation) login() (resources.Login, pulumi.Map) {
	return resources.Login{User: f.plan.SSH.User}, pulumi.Map{"owner": f.owner, "keySeed": f.keys.Seed}
}

// reserved is what must exist before the holder uses its addresses.
func (f *foundation) reserved(holder string) []pulumi.Resource {
	if reservation, found := f.reservations[holder]; found {
		return []pulumi.Resource{reservation}
	}
	return nil
}

func (f *foundation) knownHosts(machines []plan.Node) pulumi.StringOutput {
	// Public keys derive from the secret seed, but give nothing of it away.
	return pulumi.Unsecret(f.keys.Seed.ApplyT(func(seed string) string {
		var lines strings.Builder
		for _, m := range machines {
			if image, _ := f.plan.ImageOf(m); !image.IsInstaller() {
				lines.WriteString(openssh.KnownHost(secret.Text(seed), m) + "\n")
			}
		}
		return lines.String()
	})).(pulumi.StringOutput)
}
