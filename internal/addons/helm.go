package addons

import (
	"maps"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
)

// Values is a tree of Helm values. Users add keys that we don't know, so it has no fixed shape.
type Values = map[string]any

// Chart says where Helm finds a chart.
type Chart struct {
	// Name is a name in the repository or, without one, an oci:// reference, a URL or a path.
	Name       string
	Repository string
}

// ChartOf reads a release's source.
func ChartOf(release plan.Release) Chart {
	if source := release.Source; strings.HasPrefix(source, "http") && plan.IsURL(source) && !strings.HasSuffix(source, ".tgz") {
		return Chart{Name: release.Chart, Repository: source}
	}
	return Chart{Name: release.Source}
}

// merge lays one tree over another as Helm does: maps merge, and all else replaces.
func merge(base, over Values) Values {
	merged := maps.Clone(base)
	for key, value := range over {
		below, belowIsMap := merged[key].(Values)
		if above, aboveIsMap := value.(Values); belowIsMap && aboveIsMap {
			value = merge(below, above)
		}
		merged[key] = value
	}
	return merged
}

// tolerating adds tolerations of the taints to a block of values. Setting any replaces the chart's, so those are repeated by key.
func tolerating(block Values, taints []plan.Taint, chartKeys ...string) Values {
	if len(taints) == 0 {
		return block
	}
	var all []any
	for _, taint := range taints {
		all = append(all, Values{"key": taint.Key, "operator": "Exists", "effect": taint.Effect})
	}
	for _, key := range chartKeys {
		all = append(all, Values{"key": key, "operator": "Exists"})
	}
	block["tolerations"] = all
	return block
}

// lastResort is the taints that a controller has to tolerate: the servers', and only if every node has one.
func lastResort(cluster plan.Cluster) []plan.Taint {
	if cluster.HasUntaintedNode() {
		return nil
	}
	return plan.TaintsOf(cluster.WithRole(plan.Server))
}
