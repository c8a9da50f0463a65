package components

import (
	"time"

	"github.com/pulumi/pulumi-kubernetes/sdk/v4/go/kubernetes"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
)

// addons installs one step after the other, and returns what waits for the last.
func (b *clusterBuilder) addons(previous pulumi.ResourceOption) pulumi.ResourceOption {
	for _, step := range addons.Steps(b.cluster) {
		var installed pulumi.Resource
		switch {
		case step.Release != nil:
			given, _ := plan.FindRelease(b.cluster.Releases(), step.Release.ReleaseRef)
			installed = b.release(step.Name, *step.Release, b.values(step.Release.Values, len(given.Values) > 0), previous)
		case step.GuardsVolumes:
			installed = register[plain](b.registrar, resources.VolumeGuard, b.cluster.Name, b.access, b.accessLinks, previous, b.inside)
		default:
			installed = b.manifest(step.Name, resources.ManifestArgs{YAML: step.Manifest, Secrets: step.Secrets}, previous)
		}
		previous = dependsOn(installed)
	}
	return previous
}

// nameOf joins with a character that no cluster's name has, so that no two clusters' resources can meet.
func (b *clusterBuilder) nameOf(step string) string { return b.cluster.Name + "." + step }

func (b *clusterBuilder) manifest(name string, args resources.ManifestArgs, previous pulumi.ResourceOption) *plain {
	args.Access = b.access
	return register[plain](b.registrar, resources.Manifest, b.nameOf(name), args, b.accessLinks, previous, b.inside)
}

func (b *clusterBuilder) values(values addons.Values, hasUsers bool) pulumi.MapOutput {
	if hasUsers && b.base.options.SecretValues {
		return pulumi.ToSecret(pulumi.ToMap(values)).(pulumi.MapOutput)
	}
	return pulumi.ToMap(values).ToMapOutput()
}

// connectHelm waits for a resource that shows that the API has answered, and for the nodes, which may be bringing it back.
// The provider looks only once.
func (b *clusterBuilder) connectHelm(answered pulumi.CustomResource, nodes ...pulumi.Resource) {
	// Unlike its id, a new node's URN is known in a preview.
	waits := []any{after(answered, b.identity.Kubeconfig)}
	for _, node := range nodes {
		waits = append(waits, node.URN())
	}
	kubeconfig := pulumi.All(waits...).ApplyT(func(values []any) string { return values[0].(string) }).(pulumi.StringOutput)
	provider, err := kubernetes.NewProvider(b.ctx, b.cluster.Name, &kubernetes.ProviderArgs{
		Kubeconfig: withoutDependencies(b.ctx, kubeconfig),
		// Without it, a renewed kubeconfig would replace every release.
		ClusterIdentifier: pulumi.String(b.cluster.Name),
		// A refresh must pass while the cluster is down, so that the update after it can heal.
		SkipUpdateUnreachable: pulumi.Bool(true),
		DeleteUnreachable:     pulumi.Bool(false),
	}, b.options()...)
	if !b.fail(err) {
		b.helm = provider
	}
}

func (b *clusterBuilder) release(name string, release plan.Release, values pulumi.MapOutput, opts ...pulumi.ResourceOption) *releaseResource {
	chart := addons.ChartOf(release)
	args := resources.HelmReleaseArgs{
		Name: release.Name, Namespace: release.Namespace, CreateNamespace: release.ReleaseRef != plan.CiliumRelease,
		Chart: localpath.Expand(chart.Name), RepositoryOpts: resources.HelmRepository{Repo: chart.Repository}, Version: release.ChartVersion,
		Timeout: int(time.Duration(b.base.plan.Timeouts.Join).Seconds()), MaxHistory: 10, Replace: true, AllowNullValues: true, Compat: "true",
	}
	return register[releaseResource](b.registrar, resources.HelmRelease, b.nameOf(name), args, pulumi.Map{"values": values}, append(opts, pulumi.Provider(b.helm), b.inside)...)
}
