// Package addons renders what is installed into a cluster: Helm values and manifests.
package addons

import (
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// Cilium's release has the name and namespace that Cilium's own tools expect.
const (
	CiliumRelease   = "cilium"
	CiliumNamespace = "kube-system"
)

// Values is a tree of Helm values. Users add keys that we don't know, so it has no fixed shape.
type Values = map[string]any

// Chart says where Helm finds a chart.
type Chart struct {
	// Name is a name in the repository or, without one, an oci:// reference, a URL or a path.
	Name       string
	Repository string
}

// CiliumChart reads cilium.mirror.
func CiliumChart(source string) Chart {
	if strings.HasPrefix(source, "http") && plan.IsURL(source) && !strings.HasSuffix(source, ".tgz") {
		return Chart{Name: "cilium", Repository: source}
	}
	return Chart{Name: source}
}

// CiliumValues lays the user's values over ours.
func CiliumValues(cluster plan.Cluster) Values {
	// The servers are the one pool that is always there, so Cilium's own pods may run on them.
	var tolerations []any
	for _, taint := range serverTaints(cluster) {
		tolerations = append(tolerations, Values{"key": taint.Key, "operator": "Exists", "effect": taint.Effect})
	}
	tolerating := func(v Values, defaults ...string) Values {
		if len(tolerations) > 0 {
			all := slices.Clone(tolerations)
			for _, key := range defaults {
				all = append(all, Values{"key": key, "operator": "Exists"})
			}
			v["tolerations"] = all
		}
		return v
	}

	return merge(Values{
		"kubeProxyReplacement": true,
		"k8sServiceHost":       "127.0.0.1",
		"k8sServicePort":       k3s.LocalPort,
		"ipam":                 Values{"operator": Values{"clusterPoolIPv4PodCIDRList": []any{cluster.K3s.PodCIDR.String()}}},
		"rollOutCiliumPods":    true,
		"envoy":                Values{"rollOutPods": true},
		// Setting tolerations replaces the chart's, without which the operator can't start before the network does.
		"operator": tolerating(Values{"replicas": operatorReplicas(cluster), "rollOutPods": true},
			"node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized"),
		"gatewayAPI":      Values{"enabled": true, "gatewayClass": Values{"create": "true"}},
		"l2announcements": Values{"enabled": true},
		// Each announced Service renews a lease every few seconds. This is enough for 250 of them.
		"k8sClientRateLimit": Values{"qps": 50, "burst": 100},
		"certgen":            tolerating(Values{"generateCA": true}),
		"hubble": Values{
			"enabled": true,
			// Certificates that Helm makes are never renewed.
			"tls":   Values{"auto": Values{"method": "cronJob"}},
			"relay": tolerating(Values{"enabled": true, "rollOutPods": true}),
			"ui":    tolerating(Values{"enabled": true, "rollOutPods": true}),
		},
	}, cluster.Cilium.Values)
}

func serverTaints(cluster plan.Cluster) []plan.Taint {
	var taints []plan.Taint
	for _, server := range cluster.WithRole(plan.Server) {
		for _, taint := range server.Taints {
			if taint.Value = ""; !slices.Contains(taints, taint) {
				taints = append(taints, taint)
			}
		}
	}
	return taints
}

// operatorReplicas is 2 only where two nodes can take one: the replicas never share a node.
func operatorReplicas(cluster plan.Cluster) int {
	hosts := 0
	for _, node := range cluster.Nodes {
		if node.Role == plan.Server || len(node.Taints) == 0 {
			hosts++
		}
	}
	return min(hosts, 2)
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

type object struct {
	APIVersion string            `yaml:"apiVersion"`
	Kind       string            `yaml:"kind"`
	Metadata   map[string]string `yaml:"metadata"`
	Spec       Values            `yaml:"spec"`
}

// LoadBalancerPool gives Services addresses from the range, and answers ARP for them.
func LoadBalancerPool(addresses plan.AddressRange) string {
	name := map[string]string{"name": "k3svm"}
	pool := object{"cilium.io/v2", "CiliumLoadBalancerIPPool", name, Values{"blocks": []Values{{"start": addresses.First, "stop": addresses.Last}}}}
	policy := object{"cilium.io/v2alpha1", "CiliumL2AnnouncementPolicy", name, Values{"loadBalancerIPs": true}}
	return yamltext.Of(pool) + "---\n" + yamltext.Of(policy)
}
