package k3s_test

import (
	"net/netip"
	"regexp"
	"testing"

	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/plan/plantest"
)

func TestConfig(t *testing.T) {
	site := plantest.Site(0, 0)
	given := site.Clusters["a"]
	given.K3s.Version = "v1.37.1+k3s1"
	given.K3s.Config = map[string]any{"disable": "local-storage", "tls-san+": []any{"api.example.net"}, "kubelet-arg": "a: {{ b }} #c", "v": 2.0}
	site.Clusters["a"] = given
	p, _ := plan.Resolve(site)
	cluster := p.Clusters["a"]
	for node, want := range map[string]string{
		"a-cp-2": `advertise-address: 10.1.0.12
agent-token: agents
cluster-cidr: 10.42.0.0/16
disable:
  - traefik
  - servicelb
  - gateway-api-crd
  - local-storage
disable-kube-proxy: true
disable-network-policy: true
flannel-backend: none
kubelet-arg: 'a: {{ b }} #c'
node-ip: 10.1.0.12
node-name: a-cp-2
secrets-encryption: true
service-cidr: 10.43.0.0/16
tls-san:
  - 10.1.0.10
  - api.example.net
token: K10a::server:servers
v: "2"
`,
		"a-w-1": `kubelet-arg: 'a: {{ b }} #c'
node-ip: 10.1.0.20
node-name: a-w-1
token: K10a::node:agents
v: "2"
`,
	} {
		if got := string(k3s.Config(cluster, cluster.Nodes[node], k3s.Learned{Token: "K10a::server:servers", AgentToken: "K10a::node:agents"})); got != want {
			t.Errorf("%s has\n%s", node, got)
		}
	}
}

func TestNoTwoAPIAddressesOnALANShareARouter(t *testing.T) {
	identity := regexp.MustCompile(`(?s)vrrp_mcast_group4 224\.0\.0\.(15[1-9]|1[6-9]\d|2[0-4]\d|250)\n.*virtual_router_id ([1-9]\d*)\n`)
	seen := map[[2]string]netip.Addr{}
	lan := netip.MustParsePrefix("10.9.64.0/19")
	for address := lan.Addr(); lan.Contains(address); address = address.Next() {
		match := identity.FindStringSubmatch(k3s.Keepalived(address))
		if match == nil || seen[[2]string(match[1:])].IsValid() {
			t.Fatalf("%s has %q", address, match)
		}
		seen[[2]string(match[1:])] = address
	}
}
