package components_test

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/components"
)

func ExampleNewK3sCluster() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		cluster, err := components.NewK3sCluster(ctx, "prod", components.K3sClusterArgs{
			Hypervisors: map[string]components.Hypervisor{"local": {Libvirt: &components.Libvirt{}}},
			Networks:    map[string]components.Network{"prod": {CIDR: "10.73.0.0/24"}},
			Cluster: components.Cluster{
				K3s:     components.K3s{Version: "v1.36.5+k3s1"},
				Cilium:  components.Cilium{Release: components.Release{Version: "1.20.0"}},
				Servers: components.Pool{Count: new(3), Addressing: components.Addressing{FirstAddress: "10.73.0.11"}},
			},
		})
		if err != nil {
			return err
		}
		ctx.Export("kubeconfig", cluster.Kubeconfig)
		return nil
	})
}
