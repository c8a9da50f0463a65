package addons

import "github.com/k3svm/k3svm/internal/plan"

// gateway is what routes name as their parent.
var gateway = metadata{Name: "default", Namespace: plan.CiliumRelease.Namespace}

// ingress has a pool and a policy of its own, which only the Gateway's Service matches.
func ingress(cluster plan.Cluster) []Step {
	address := cluster.IngressAddress
	if !address.IsValid() {
		return nil
	}
	service := Values{"matchLabels": Values{
		"io.kubernetes.service.namespace": gateway.Namespace,
		"io.kubernetes.service.name":      "cilium-gateway-" + gateway.Name,
	}}
	return []Step{{Name: "ingress", Manifest: manifest(append(
		announced("k3svm-ingress", plan.AddressRange{First: address, Last: address}, Values{"serviceSelector": service}),
		custom("gateway.networking.k8s.io/v1", "Gateway", gateway, Values{
			"gatewayClassName": "cilium",
			"addresses":        []Values{{"type": "IPAddress", "value": address}},
			"listeners":        []Values{{"name": "http", "protocol": "HTTP", "port": 80, "allowedRoutes": Values{"namespaces": Values{"from": "All"}}}},
		}))...)}}
}
