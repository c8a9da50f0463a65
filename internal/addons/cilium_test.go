package addons_test

import (
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/addons"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/yamltext"
)

func TestCiliumValuesFitTheCluster(t *testing.T) {
	for want, edit := range map[string]func(*spec.Cluster){
		"operator: replicas: 2": func(*spec.Cluster) {},
		"operator: replicas: 1": func(c *spec.Cluster) { c.Servers.Count, c.Workers = new(1), nil },
		"relay: enabled: true rollOutPods: true tolerations: - effect: NoExecute key: only operator: Exists tls:": func(c *spec.Cluster) {
			c.Servers.Taints = []string{"only=servers:NoExecute"}
		},
		"method: cronJob ui: enabled: false rollOutPods: true": func(c *spec.Cluster) {
			c.Cilium.Values = map[string]any{"hubble": map[string]any{"ui": map[string]any{"enabled": false}}}
		},
		"clusterPoolIPv4PodCIDRList: - 10.50.0.0/16": func(c *spec.Cluster) { c.K3s.PodCIDR = "10.50.0.0/16" },
	} {
		site := plantest.Site(0, 0)
		cluster := site.Clusters["a"]
		edit(&cluster)
		site.Clusters["a"] = cluster
		p, _ := plan.Resolve(site)
		if got := strings.Join(strings.Fields(yamltext.Of(addons.CiliumValues(p.Clusters["a"]))), " "); !strings.Contains(got, want) {
			t.Errorf("want %q in %s", want, got)
		}
	}
}
