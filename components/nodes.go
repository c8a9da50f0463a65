package components

import (
	"github.com/pulumi/pulumi-command/sdk/go/command/remote"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/guest"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/secret"
)

// clusterBuilder registers one cluster's resources.
type clusterBuilder struct {
	machineBuilder
	cluster  plan.Cluster
	identity *identityResource
	// access and accessLinks are the inputs of all that talks to the cluster.
	access      resources.Access
	accessLinks pulumi.Map
	// inside marks what goes with the cluster when that is deleted, so that a destroy needs only the hypervisor.
	inside pulumi.ResourceOption
	helm   pulumi.ProviderResource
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

// machines runs the user's commands on one server at a time, so that one that does harm stops at the first.
func (b *clusterBuilder) machines() (machines []machine) {
	var previous []pulumi.Resource
	for _, node := range b.cluster.NodeList() {
		m := b.machine(node)
		script := pulumi.All(b.identity.Token, b.identity.AgentToken, b.tailnet(m)).ApplyT(func(values []any) string {
			learned := k3s.Learned{Token: secret.Text(values[0].(string)), AgentToken: secret.Text(values[1].(string)), TailnetName: values[2].(string)}
			return string(guest.Bootstrap(b.base.plan, node, learned))
		}).(pulumi.StringOutput)
		m.packages = b.run(m, m.Name+".packages", &remote.CommandArgs{Stdin: pulumi.String(guest.NodePackages(b.cluster, node)), Triggers: pulumi.Array{m.vm.ID()}})
		b.setUp(&m, script, append(previous, m.packages)...)
		if m.Role == plan.Server && len(m.Commands) > 0 {
			previous = []pulumi.Resource{m.last}
		}
		machines = append(machines, m)
	}
	return machines
}

// tailnet returns the name that the tailnet gives the node, which its certificate needs.
func (b *clusterBuilder) tailnet(m machine) pulumi.StringInput {
	t := b.cluster.Tailscale
	if t == nil {
		return pulumi.String("")
	}
	login, links := b.base.login()
	args := resources.TailnetArgs{
		Login: login, Member: resources.Member{Name: m.Name, Address: m.Address()},
		Tailnet: t.Tailnet, Version: t.Version, Archive: t.Archive, Flags: t.Flags, AuthKey: t.AuthKey,
	}
	return register[tailnetResource](b.registrar, resources.Tailnet, m.Name, args, with(links, pulumi.Map{"machineId": m.vm.ID()}), deleteFirst).DNSName
}

func (b *clusterBuilder) controlPlane(machines []machine) *plain {
	needs := b.base.reserved("cluster " + b.cluster.Name)
	for _, m := range machines {
		if m.Role == plan.Server {
			needs = append(needs, m.last)
		}
	}
	login, loginLinks := b.base.login()
	args := resources.ControlPlaneArgs{Access: b.access, Login: login, K3s: b.cluster.K3s, Releases: b.cluster.OwnReleases(), Longhorn: b.cluster.Longhorn}
	links := with(with(b.accessLinks, loginLinks), pulumi.Map{"agentToken": b.identity.AgentToken, "tlsFiles": b.identity.TLSFiles})
	controlPlane := register[plain](b.registrar, resources.ControlPlane, b.cluster.Name, args, links, dependsOn(needs...))
	b.inside = pulumi.DeletedWith(controlPlane)
	return controlPlane
}

// nodes chains the servers, so that a failure stops the roll. Workers follow the last server: they join
// side by side, and the provider lets them restart only in batches.
func (b *clusterBuilder) nodes(machines []machine, controlPlane pulumi.Resource) (nodes []pulumi.Resource) {
	login, loginLinks := b.base.login()
	previous := controlPlane
	for _, m := range machines {
		args := resources.NodeArgs{
			Access: b.access, Login: login, Host: b.base.hosted(m.Hypervisor).Host, Machine: m.planned,
			Role: m.Role, Pool: m.Pool, MaxUnavailable: m.MaxUnavailable, Labels: m.Labels, Taints: m.Taints,
			K3sVersion: b.cluster.K3s.Version, K3sRelease: b.cluster.K3s.Release, Airgap: b.cluster.K3s.Airgap,
		}
		links := with(with(b.accessLinks, loginLinks), m.staged())
		node := register[plain](b.registrar, resources.Node, m.Name, args, links, dependsOn(controlPlane, previous, m.last, m.packages), b.inside, deleteFirst)
		if nodes = append(nodes, node); m.Role == plan.Server {
			previous = node
		}
	}
	return nodes
}

// ready is also the first resource that a destroy reaches, so site:protect stops that with the state still whole.
func (b *clusterBuilder) ready(machines []machine, nodes []pulumi.Resource, cilium cilium, installed pulumi.ResourceOption) *plain {
	ids := pulumi.Map{}
	for i, m := range machines {
		ids[m.Name] = nodes[i].(pulumi.CustomResource).ID()
	}
	links := with(b.accessLinks, pulumi.Map{"nodes": ids})
	if cilium.revision != nil {
		links["ciliumRevision"] = cilium.revision
	}
	return register[plain](b.registrar, resources.Ready, b.cluster.Name, resources.ReadyArgs{Access: b.access}, links, installed)
}
