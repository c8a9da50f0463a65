// A cluster on Proxmox from a Go program of your own. docs/components.md says how to set it up.
package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/components"
)

var proxmox = components.Proxmox{Endpoint: "pve.example.net", Node: "pve"}

var prod = components.K3sClusterArgs{
	Hypervisors: map[string]components.Hypervisor{"pve": {Proxmox: &proxmox}},
	Networks:    map[string]components.Network{"lan": {CIDR: "192.168.1.0/24", Bridge: "vmbr0", Gateway: "192.168.1.1"}},
	Cluster: components.Cluster{
		K3s:        components.K3s{Version: "v1.36.5+k3s1"},
		Cilium:     components.Cilium{Release: components.Release{Version: "1.20.0"}},
		APIAddress: "192.168.1.40",
		Servers:    components.Pool{Count: new(3), Addressing: components.Addressing{FirstAddress: "192.168.1.41"}},
	},
}

func main() { pulumi.Run(run) }

func run(ctx *pulumi.Context) error {
	token, _ := ctx.GetConfig("shop:proxmoxToken")
	// Any resource's output would do as well. An empty one is refused.
	proxmox.Token = components.SecretFrom(pulumi.String(token))
	cluster, err := components.NewK3sCluster(ctx, "prod", prod)
	if err != nil {
		return err
	}
	ctx.Export("kubeconfig", cluster.Kubeconfig)
	ctx.Export("endpoint", pulumi.String(cluster.APIEndpoint))
	ctx.Export("firstServer", pulumi.String(cluster.Nodes[0].Address.String()))
	return nil
}
