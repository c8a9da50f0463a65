// Package construct offers the Go components, and the program in package stacks, to every Pulumi language.
package construct

import (
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"google.golang.org/grpc"

	"github.com/k3svm/k3svm/components"
	"github.com/k3svm/k3svm/internal/help"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/stacks"
)

// Components returns what the provider serves beside its resources.
func Components(engine *grpc.ClientConn) protocol.Components {
	return protocol.Components{
		Description: "Highly available k3s clusters with Cilium, and other guests, on libvirt or Proxmox.",
		Engine:      engine, Help: help.Generated().Of, Module: module, BlockForms: spec.BlockForms,
		List: []protocol.Component{
			component[stackInputs](stacks.Token, stack),
			component[clusterInputs](resources.Package+":index:K3sCluster", cluster, "hypervisors", "networks", "k3s", "cilium", "servers"),
			component[guestInputs](resources.Package+":index:Guest", guest, "hypervisors", "networks", "address"),
		},
	}
}

func component[I, O any](token string, construct func(*pulumi.Context, protocol.Request) (pulumi.Resource, O, error), required ...string) protocol.Component {
	return protocol.Component{
		Token: token, Inputs: reflect.TypeFor[I](), Outputs: reflect.TypeFor[O](), Required: required,
		Construct: func(ctx *pulumi.Context, req protocol.Request) (pulumi.Resource, any, error) {
			return construct(ctx, req)
		},
	}
}

// module keeps the blocks of a stack file apart from the resources, some of which have the same names.
func module(t reflect.Type) string {
	if t.PkgPath() == reflect.TypeFor[spec.Site]().PkgPath() {
		return spec.Namespace
	}
	return "index"
}

// stack registers the site beside the component, not below it. All then has the URN that the Go program
// gives it, so a stack can move between the two.
func stack(ctx *pulumi.Context, req protocol.Request) (pulumi.Resource, stacks.Outputs, error) {
	options, err := pulumi.NewResourceOptions(req.Options)
	if err != nil {
		return nil, stacks.Outputs{}, err
	}
	outputs, err := stacks.Build(ctx, req.Config, pulumi.Parent(options.Parent))
	if err != nil {
		return nil, outputs, err
	}
	self := &struct{ pulumi.ResourceState }{}
	if err := ctx.RegisterComponentResource(stacks.Token, req.Name, self, req.Options); err != nil {
		return nil, outputs, err
	}
	return self, outputs, ctx.RegisterResourceOutputs(self, pulumi.Map{})
}

func cluster(ctx *pulumi.Context, req protocol.Request) (pulumi.Resource, clusterOutputs, error) {
	site, options, err := readInputs(ctx, "clusters", req)
	if err != nil {
		return nil, clusterOutputs{}, err
	}
	c, err := components.NewK3sCluster(ctx, req.Name, components.K3sClusterArgs{
		Cluster: site.Clusters[req.Name], Hypervisors: site.Hypervisors, Networks: site.Networks,
		SSH: site.SSH, Timeouts: site.Timeouts, Protect: site.Protect, AllowDelete: site.AllowDelete, SiteOptions: options,
	}, req.Options)
	if err != nil {
		return nil, clusterOutputs{}, err
	}
	outputs := clusterOutputs{
		Name: c.Name, NetworkCIDR: c.NetworkCIDR, APIAddress: c.APIAddress, APIEndpoint: c.APIEndpoint,
		LoadBalancerRange: c.LoadBalancerRange, IngressAddress: c.IngressAddress, Tailnet: c.Tailnet, CiliumValues: c.CiliumValues,
		Kubeconfig: c.Kubeconfig, Token: c.Token, SSHPrivateKey: c.SSHPrivateKey, KnownHosts: c.KnownHosts,
	}
	for _, n := range c.Nodes {
		outputs.Nodes = append(outputs.Nodes, NodeInfo{n.Name, n.Address, n.Role, n.Tags, n.Description, (*ProxmoxInfo)(n.Proxmox)})
	}
	return c, outputs, nil
}

func guest(ctx *pulumi.Context, req protocol.Request) (pulumi.Resource, guestOutputs, error) {
	site, _, err := readInputs(ctx, "guests", req)
	if err != nil {
		return nil, guestOutputs{}, err
	}
	g, err := components.NewGuest(ctx, req.Name, components.GuestArgs{
		GuestConfig: site.Guests[req.Name], Hypervisors: site.Hypervisors, Networks: site.Networks,
		SSH: site.SSH, Timeouts: site.Timeouts, Protect: site.Protect, AllowDelete: site.AllowDelete,
	}, req.Options)
	if err != nil {
		return nil, guestOutputs{}, err
	}
	return g, guestOutputs{
		Name: g.Name, Hostname: g.Hostname, Kind: g.Kind, Address: g.Address, MAC: g.MAC,
		Proxmox: (*ProxmoxInfo)(g.Proxmox), SSHPrivateKey: g.SSHPrivateKey, KnownHosts: g.KnownHosts,
	}, nil
}
