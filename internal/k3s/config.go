// Package k3s renders the config of k3s, of keepalived beside it, and of its clients.
package k3s

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/yamltext"
)

// APIPort is where servers offer the API. LocalPort is where every node offers it to itself.
const (
	APIPort   = 6443
	LocalPort = 6444
)

// Endpoint is the API's host:port on a server or on the API address.
func Endpoint(host netip.Addr) string { return netip.AddrPortFrom(host, APIPort).String() }

// URL is the API's URL on a server or on the API address.
func URL(host netip.Addr) string { return "https://" + Endpoint(host) }

// Password is the part of a K10 token after its user.
func Password(token secret.Text) secret.Text {
	return token[strings.LastIndex(string(token), ":")+1:]
}

// flags is a config file. k3s passes each value to the flag of that name, as text.
type flags map[string][]secret.Text

func (f flags) set(name string, values ...string) {
	for _, value := range values {
		if value != "" && !slices.Contains(f[name], secret.Text(value)) {
			f[name] = append(f[name], secret.Text(value))
		}
	}
}

func (f flags) render() secret.Text {
	document := map[string]any{}
	for name, values := range f {
		switch {
		case len(values) > 1:
			document[name] = values
		case values[0] == "true" || values[0] == "false":
			document[name] = values[0] == "true"
		default:
			document[name] = values[0]
		}
	}
	return secret.Text(yamltext.Of(document))
}

// Learned is what a node's config takes from other resources, and not from the plan.
type Learned struct {
	Token, AgentToken secret.Text
	// TailnetName is the name that the node was really given: a rebuilt one's may have a number added.
	TailnetName string
}

// Config is a node's config.yaml. It says nothing of founding or joining, or of other nodes,
// so it stays the same when the cluster grows.
func Config(cluster plan.Cluster, node plan.Node, learned Learned) secret.Text {
	f := flags{}
	f.set("node-name", node.Name)
	f.set("node-ip", node.Address().String())
	if node.Role == plan.Server {
		f.set("token", string(learned.Token))
		f.set("agent-token", string(Password(learned.AgentToken)))
		f.set("advertise-address", node.Address().String())
		f.setServer(cluster)
		if cluster.Tailscale != nil {
			f.set("tls-san", node.Name+"."+cluster.Tailscale.Tailnet, learned.TailnetName)
		}
	} else {
		f.set("token", string(learned.AgentToken))
	}
	for name, values := range cluster.K3s.ConfigFor(node.Role) {
		if name == "disable" || name == "tls-san" {
			values = slices.Concat(f[name], values)
		}
		f[name] = values
	}
	return f.render()
}

func (f flags) setServer(cluster plan.Cluster) {
	f.set("cluster-cidr", cluster.K3s.PodCIDR.String())
	f.set("service-cidr", cluster.K3s.ServiceCIDR.String())
	f.set("flannel-backend", "none")
	f.set("disable-kube-proxy", "true")
	f.set("disable-network-policy", "true")
	f.set("secrets-encryption", "true")
	f.set("disable", "traefik", "servicelb")
	if cluster.K3s.Version.Minor() >= 37 {
		// k3s's own copy of these CRDs would replace the ones that match Cilium.
		f.set("disable", "gateway-api-crd")
	}
	if cluster.Longhorn.IsDefaultClass() {
		// k3s makes local-path the default class again at every start.
		f.set("disable", "local-storage")
	}
	if cluster.APIAddress.IsValid() {
		f.set("tls-san", cluster.APIAddress.String())
	}
	f.set("tls-san", cluster.APIName())

	snapshots := cluster.K3s.Snapshots
	f.set("etcd-snapshot-schedule-cron", snapshots.Schedule)
	if snapshots.Retention != 0 {
		f.set("etcd-snapshot-retention", fmt.Sprint(snapshots.Retention))
	}
	if s3 := snapshots.S3; s3 != nil {
		f.set("etcd-s3", "true")
		f.set("etcd-s3-endpoint", s3.Endpoint)
		f.set("etcd-s3-bucket", s3.Bucket)
		f.set("etcd-s3-region", s3.Region)
		f.set("etcd-s3-folder", s3.Folder)
		f.set("etcd-s3-access-key", string(s3.AccessKey.Value))
		f.set("etcd-s3-secret-key", string(s3.SecretKey.Value))
	}
}

// Founding is the drop-in with which one server starts a new etcd cluster.
func Founding() secret.Text { return flags{"cluster-init": {"true"}}.render() }

// Joining is the drop-in with which a node joins. On a server that has etcd data, k3s ignores it; on one that
// has lost its data, it keeps k3s from founding a second cluster. Taints count only as the node registers.
func Joining(through netip.Addr, taints []plan.Taint) secret.Text {
	f := flags{}
	f.set("server", URL(through))
	for _, taint := range taints {
		f.set("node-taint", taint.String())
	}
	return f.render()
}
