// Package addons renders what is installed into a cluster: Helm values and manifests.
package addons

import (
	"slices"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// Step is one thing to install: a Helm release with its final values, or a manifest.
type Step struct {
	// Name is unique in its cluster, and never changes.
	Name     string
	Release  *plan.Release
	Manifest string
	// Secrets is a manifest that holds secrets.
	Secrets secret.Text
	// GuardsVolumes marks the step that keeps the release before it from being uninstalled over Longhorn's volumes.
	GuardsVolumes bool
}

// addon gives its steps in order, and none for a cluster that doesn't configure it.
type addon func(plan.Cluster) []Step

// all is in the order of installing. GitOps is last, since what it syncs may need all the rest.
var all = []addon{secrets, ingress, longhorn, charts, flux, argoCD}

// Steps lists what a cluster gets after Cilium.
func Steps(cluster plan.Cluster) []Step {
	var steps []Step
	for _, addon := range all {
		steps = slices.Concat(steps, addon(cluster))
	}
	return steps
}

// install lays the user's values over ours.
func install(name string, release plan.Release, ours Values) Step {
	release.Values = merge(ours, release.Values)
	return Step{Name: name, Release: &release}
}

func charts(cluster plan.Cluster) (steps []Step) {
	for name, chart := range plan.Sorted(cluster.Charts) {
		steps = append(steps, install("chart."+name, chart, Values{}))
	}
	return steps
}
