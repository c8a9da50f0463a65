package addons

import (
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
)

// CiliumValues lays the user's values over ours.
func CiliumValues(cluster plan.Cluster) Values {
	// The servers are the one pool that is always there, so Cilium's own pods may run on them.
	taints := plan.TaintsOf(cluster.WithRole(plan.Server))
	ours := Values{
		"kubeProxyReplacement": true,
		"k8sServiceHost":       "127.0.0.1",
		"k8sServicePort":       k3s.LocalPort,
		"ipam":                 Values{"operator": Values{"clusterPoolIPv4PodCIDRList": []any{cluster.K3s.PodCIDR.String()}}},
		"rollOutCiliumPods":    true,
		"envoy":                Values{"rollOutPods": true},
		// Without the chart's own tolerations, the operator can't start before the network does.
		"operator": tolerating(Values{"replicas": operatorReplicas(cluster), "rollOutPods": true}, taints,
			"node-role.kubernetes.io/control-plane", "node.kubernetes.io/not-ready", "node.cloudprovider.kubernetes.io/uninitialized"),
		"gatewayAPI":      Values{"enabled": true, "gatewayClass": Values{"create": "true"}},
		"l2announcements": Values{"enabled": true},
		// Each announced Service renews a lease every few seconds. This is enough for 250 of them.
		"k8sClientRateLimit": Values{"qps": 50, "burst": 100},
		"certgen":            tolerating(Values{"generateCA": true}, taints),
		"hubble": Values{
			"enabled": true,
			// Certificates that Helm makes are never renewed.
			"tls":   Values{"auto": Values{"method": "cronJob"}},
			"relay": tolerating(Values{"enabled": true, "rollOutPods": true}, taints),
			"ui":    tolerating(Values{"enabled": true, "rollOutPods": true}, taints),
		},
	}
	if cluster.Cilium.MTU != 0 {
		ours["MTU"] = cluster.Cilium.MTU
	}
	return merge(ours, cluster.Cilium.Values)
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

// LoadBalancerPool gives Services addresses from the range, and answers ARP for them.
func LoadBalancerPool(addresses plan.AddressRange) string {
	return manifest(announced("k3svm", addresses, Values{})...)
}

// announced is a pool and a policy, for the Services that the selector matches.
func announced(name string, addresses plan.AddressRange, selector Values) []object {
	meta := metadata{Name: name}
	return []object{
		custom("cilium.io/v2", "CiliumLoadBalancerIPPool", meta, merge(selector, Values{"blocks": []Values{{"start": addresses.First, "stop": addresses.Last}}})),
		custom("cilium.io/v2alpha1", "CiliumL2AnnouncementPolicy", meta, merge(selector, Values{"loadBalancerIPs": true})),
	}
}
