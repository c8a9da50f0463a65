package components

import (
	"errors"
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

const guestToken = resources.Package + ":index:Guest"

// Guest is a VM or a container outside any cluster.
type Guest struct {
	pulumi.ResourceState
	built

	Name, Hostname string
	// Kind is vm or lxc.
	Kind string
	// Address and MAC are those on the guest's first network.
	Address netip.Addr
	MAC     string
	// Proxmox is nil for a guest on libvirt.
	Proxmox *ProxmoxInfo
	// SSHPrivateKey is a secret that logs in to the guest, known once that is set up. KnownHosts pins its host key.
	SSHPrivateKey, KnownHosts pulumi.StringOutput
}

// GuestArgs is one guest, with the hypervisors and networks that it uses.
type GuestArgs struct {
	GuestConfig
	Hypervisors map[string]Hypervisor
	Networks    map[string]Network
	SSH         SSH
	Timeouts    Timeouts
	// Protect makes `pulumi destroy` refuse. It defaults to true.
	Protect *bool
	// AllowDelete names the data disks that an edit may remove.
	AllowDelete []string
}

// NewGuest registers a guest that stands alone, with a plan and keys of its own.
// For machines that share a NAT network, use NewSite.
func NewGuest(ctx *pulumi.Context, name string, args GuestArgs, opts ...pulumi.ResourceOption) (*Guest, error) {
	g := &Guest{}
	base, err := standAlone(ctx, guestToken, name, g, SiteArgs{
		Guests: map[string]GuestConfig{name: args.GuestConfig}, Hypervisors: args.Hypervisors, Networks: args.Networks,
		SSH: args.SSH, Timeouts: args.Timeouts, Protect: args.Protect, AllowDelete: args.AllowDelete,
	}, SiteOptions{}, opts)
	if err != nil {
		return nil, err
	}
	return g, g.build(ctx, base, base.plan.Guests[name])
}

func (g *Guest) build(ctx *pulumi.Context, base *foundation, planned plan.Guest) error {
	b := newMachineBuilder(ctx, base, g)
	m := b.machine(planned.Node())
	if !planned.Image.IsInstaller() {
		b.setUp(&m, pulumi.String(guest.BootstrapGuest(base.plan, planned)))
	}
	login, links := base.login()
	args := resources.ActivationArgs{Hosted: base.hosted(m.Hypervisor), Login: login, Machine: m.planned, BootTimeout: base.plan.Timeouts.Boot}
	activation := register[plain](b.registrar, resources.Activation, m.Name, args, with(links, m.staged()), dependsOn(m.last))

	g.built = built{activation, pulumi.Array{m.vm.ID()}}
	g.Name, g.Hostname, g.Kind = m.Name, m.Hostname(), planned.Kind()
	g.Address, g.MAC, g.Proxmox = m.Address(), m.NICs[0].MAC(), m.onProxmox(base.plan)
	g.SSHPrivateKey, g.KnownHosts = after(activation, base.keys.PrivateKey), base.knownHosts([]plan.Node{m.Node})
	return errors.Join(b.err, ctx.RegisterResourceOutputs(g, pulumi.Map{"address": pulumi.String(g.Address.String())}))
}
