package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/resources"
)

// cilium is the point from which the cluster has a network.
type cilium struct {
	values pulumi.MapOutput
	// installed waits for all of Cilium.
	installed pulumi.ResourceOption
	// revision is nil once another owns the release.
	revision pulumi.Output
}

func (b *clusterBuilder) cilium(controlPlane pulumi.Resource, nodes []pulumi.Resource) cilium {
	c := cilium{values: b.values(addons.CiliumValues(b.cluster), len(b.cluster.Cilium.Values) > 0)}
	if b.cluster.CiliumIsHandedOver() {
		c.installed = b.ciliumUntilHandedOver(c.values, nodes)
		return c
	}
	crds := b.gatewayAPI(controlPlane)
	b.connectHelm(crds, nodes...)
	release, last := b.installCilium(c.values, append([]pulumi.Resource{crds}, nodes...)...)
	c.installed, c.revision = dependsOn(last), release.Status.MapIndex(pulumi.String("revision"))
	return c
}

// gatewayAPI comes first, since Cilium's operator looks for these CRDs only as it starts.
func (b *clusterBuilder) gatewayAPI(before pulumi.Resource) *plain {
	planned := b.cluster.Cilium.GatewayAPI
	return b.manifest("gateway-api", resources.ManifestArgs{Source: planned.Source, Checksum: planned.Checksum, Keep: true}, dependsOn(before))
}

// installCilium retains the release: it leaves the program only at a hand-over, or with its cluster.
func (b *clusterBuilder) installCilium(values pulumi.MapOutput, before ...pulumi.Resource) (release *releaseResource, last pulumi.Resource) {
	release = b.release("cilium", b.cluster.Cilium.Release, values, dependsOn(before...), pulumi.RetainOnDelete(true))
	if addresses := b.cluster.LoadBalancerRange; addresses.IsValid() {
		return release, b.manifest("load-balancers", resources.ManifestArgs{YAML: addons.LoadBalancerPool(addresses), OfCilium: true}, dependsOn(release))
	}
	return release, release
}

// ciliumUntilHandedOver installs Cilium in a cluster that has none, which no controller could run in.
// From the next run on, it registers nothing of it.
func (b *clusterBuilder) ciliumUntilHandedOver(values pulumi.MapOutput, nodes []pulumi.Resource) pulumi.ResourceOption {
	handover := register[handoverResource](b.registrar, resources.Handover, b.cluster.Name, b.access, b.accessLinks, dependsOn(nodes...), b.inside)
	b.connectHelm(handover)
	// The rest of the program goes on meanwhile, so this has a registrar of its own.
	later := *b
	later.registrar = &registrar{ctx: b.ctx, common: b.common, provider: b.provider}
	last := eventually(b.ctx, func() (any, error) {
		done, err := internals.UnsafeAwaitOutput(b.ctx.Context(), handover.Done)
		if err != nil || done.Value == true {
			return []pulumi.Resource{handover}, err
		}
		// A refresh would store the values that the controller has set since.
		_, installed := later.installCilium(pulumi.ToSecret(values).(pulumi.MapOutput), later.gatewayAPI(handover))
		return []pulumi.Resource{installed}, later.err
	})
	return pulumi.DependsOnInputs(last.ApplyT(func(value any) []pulumi.Resource { return value.([]pulumi.Resource) }).(pulumi.ResourceArrayOutput))
}
