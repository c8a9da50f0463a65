package guest

import (
	"strings"

	"github.com/k3svm/k3svm/internal/cloudinit"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// basePackages are what the scripts, Cilium's proxy and Longhorn need on every node.
var basePackages = []string{"ca-certificates", "cloud-guest-utils", "cryptsetup", "curl", "dmsetup", "iptables", "nfs-common", "open-iscsi"}

// Bootstrap makes a machine fit to be a node, and stages its config. It never starts or restarts k3s,
// so it can run on all machines at once, and again at any time.
func Bootstrap(p plan.Plan, node plan.Node, token, agentToken secret.Text) secret.Text {
	cluster := p.Clusters[node.Cluster]
	packages := append([]string{}, basePackages...)
	if node.Hardware.Agent {
		packages = append(packages, "qemu-guest-agent")
	}
	var keepalived string
	if node.Role == plan.Server && cluster.APIAddress.IsValid() {
		keepalived = k3s.Keepalived(cluster.APIAddress)
		packages = append(packages, "keepalived")
	}
	// The sizes are not read. They are here so that the bootstrap runs again when a disk has grown.
	sizes := []string{node.OSDisk.Size.String()}
	var disks strings.Builder
	for name, disk := range plan.Sorted(node.Disks) {
		disks.WriteString(name + " " + disk.Mount + "\n")
		sizes = append(sizes, disk.Size.String())
	}

	s := newScript()
	s.set("unit", Unit(node.Role))
	s.set("login_user", p.SSH.User)
	s.setList("login_keys", p.SSH.Keys)
	s.setList("packages", packages)
	s.setList("sizes", sizes)
	s.set("mac", node.NICs[0].MAC())
	s.set("disks", disks.String())
	s.set("netplan", cloudinit.Netplan(node.NICs, p.Networks))
	s.set("keepalived", keepalived)
	s.set("service", strings.ReplaceAll(file("k3s.service"), "@ROLE@", string(node.Role)))
	s.set("config", string(k3s.Config(cluster, node, token, agentToken)))
	s.include("common.sh", "bootstrap.sh")
	return s.call("bootstrap")
}
