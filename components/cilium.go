package components

import (
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

type cilium struct {
	values  pulumi.MapOutput
	release *releaseResource
	// last depends on all the rest.
	last pulumi.Resource
}

func (b *clusterBuilder) cilium(nodes map[string]*plain, inside pulumi.ResourceOption) (cilium, error) {
	name, planned := b.cluster.Name, b.cluster.Cilium
	var joined []pulumi.Resource
	for _, node := range plan.Sorted(nodes) {
		joined = append(joined, node)
	}
	manifest := func(suffix string, args resources.ManifestArgs, after ...pulumi.Resource) *plain {
		args.Access = b.access
		return register[plain](b.registrar, resources.Manifest, name+"-"+suffix, args, b.accessLinks, dependsOn(after...), inside)
	}
	// Cilium's operator looks for these CRDs only as it starts.
	crds := manifest("gateway-api", resources.ManifestArgs{Source: planned.GatewayAPI.Source, Checksum: planned.GatewayAPI.Checksum, Keep: true}, joined...)

	provider, err := kubernetes.NewProvider(b.ctx, name, &kubernetes.ProviderArgs{
		Kubeconfig: withoutDependencies(b.ctx, b.kubeconfigAfter(crds)),
		// Without it, a renewed kubeconfig would replace every release.
		ClusterIdentifier: pulumi.String(name),
		// A refresh must pass while the cluster is down, so that the update after it can heal.
		SkipUpdateUnreachable: pulumi.Bool(true),
		DeleteUnreachable:     pulumi.Bool(false),
	}, b.options()...)
	if err != nil {
		return cilium{}, err
	}

	c := cilium{values: pulumi.ToMap(addons.CiliumValues(b.cluster)).ToMapOutput()}
	if b.base.options.SecretValues && len(planned.Values) > 0 {
		c.values = pulumi.ToSecret(c.values).(pulumi.MapOutput)
	}
	chart := addons.CiliumChart(planned.Source)
	release := resources.HelmReleaseArgs{
		Name: addons.CiliumRelease, Namespace: addons.CiliumNamespace,
		Chart: localpath.Expand(chart.Name), RepositoryOpts: resources.HelmRepository{Repo: chart.Repository}, Version: planned.Version.Bare(),
		Timeout: int(time.Duration(b.base.plan.Timeouts.Join).Seconds()), MaxHistory: 10, Replace: true, AllowNullValues: true, Compat: "true",
	}
	c.release = register[releaseResource](b.registrar, resources.HelmRelease, name+"-cilium", release, pulumi.Map{"values": c.values}, pulumi.Provider(provider), dependsOn(crds), inside)
	c.last = c.release
	if addresses := b.cluster.LoadBalancerRange; addresses.IsValid() {
		c.last = manifest("load-balancers", resources.ManifestArgs{YAML: addons.LoadBalancerPool(addresses)}, c.last)
	}
	return c, nil
}

// withoutDependencies waits for a secret but records no dependency on where it came from. The engine creates
// a provider even when --target leaves out what it depends on, and then writes a state that it can't read.
func withoutDependencies(ctx *pulumi.Context, secret pulumi.StringOutput) pulumi.StringOutput {
	settled, resolve, reject := ctx.NewOutput()
	go func() {
		switch result, err := internals.UnsafeAwaitOutput(ctx.Context(), secret); {
		case err != nil:
			reject(err)
		case result.Known:
			resolve(pulumi.ToSecret(result.Value))
		default:
			resolve(pulumi.UnsafeUnknownOutput(nil))
		}
	}()
	return settled.ApplyT(func(value any) string { return value.(string) }).(pulumi.StringOutput)
}
