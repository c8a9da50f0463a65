package guest

import (
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/cloudinit"
	"github.com/k3svm/k3svm/internal/k3s"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// workloadPackages are what Cilium's proxy, Longhorn and the API address's check need. k3s starts without them.
var workloadPackages = []string{"cryptsetup", "curl", "dmsetup", "iptables", "nfs-common", "open-iscsi"}

func withAgent(node plan.Node, packages ...string) []string {
	if node.Hardware.Agent {
		return append(slices.Clip(packages), "qemu-guest-agent")
	}
	return packages
}

func holdsAPIAddress(cluster plan.Cluster, node plan.Node) bool {
	return node.Role == plan.Server && cluster.APIAddress.IsValid()
}

// newBootstrap has what nodes and guests share.
func newBootstrap(p plan.Plan, node plan.Node, ownPart string, packages ...string) *script {
	var netplan string
	if node.Container == nil {
		packages, netplan = append(packages, "cloud-guest-utils"), cloudinit.Netplan(node.NICs, p.NetworksOf(node))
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
	s.setList("own_packages", node.Packages)
	s.setList("sizes", sizes)
	s.set("disks", disks.String())
	s.set("netplan", netplan)
	s.pack("common.sh", "apt.sh", "bootstrap.sh", ownPart)
	return s
}

// Bootstrap makes a machine fit to be a node, and stages its config. It never starts or restarts k3s,
// so it can run on all machines at once, and again at any time.
func Bootstrap(p plan.Plan, node plan.Node, known k3s.Learned) secret.Text {
	cluster := p.Clusters[node.Cluster]
	var keepalived string
	if holdsAPIAddress(cluster, node) {
		keepalived = k3s.Keepalived(cluster.APIAddress)
	}
	registries, caFiles := k3s.Registries(cluster.K3s.Registries)
	var authorities []string
	for path, content := range plan.Sorted(caFiles) {
		authorities = append(authorities, path, content)
	}

	s := newBootstrap(p, node, "bootstrap-node.sh", "ca-certificates")
	s.set("mac", node.NICs[0].MAC())
	s.set("keepalived", keepalived)
	s.set("service", strings.ReplaceAll(file("k3s.service"), "@ROLE@", string(node.Role)))
	s.set("config", string(k3s.Config(cluster, node, known)))
	s.set("registries", string(registries))
	s.setList("authorities", authorities)
	return s.call("bootstrap_node")
}

// NodePackages is apart from the bootstrap so that apt, which is slow, can run while etcd forms.
func NodePackages(cluster plan.Cluster, node plan.Node) secret.Text {
	packages := withAgent(node, workloadPackages...)
	if holdsAPIAddress(cluster, node) {
		packages = append(slices.Clip(packages), "keepalived")
	}
	s := newScript()
	s.setList("packages", packages)
	s.pack("common.sh", "apt.sh", "node-packages.sh")
	return s.call("equip_node")
}

// BootstrapGuest sets a guest up for Ansible, and stages what needs a restart.
func BootstrapGuest(p plan.Plan, g plan.Guest) secret.Text {
	s := newBootstrap(p, g.Node(), "bootstrap-guest.sh", withAgent(g.Node(), "python3")...)
	s.set("host_name", g.Hostname())
	s.set("upgrade", map[bool]string{true: "yes"}[g.UpgradePackages])
	return s.call("bootstrap_" + g.Kind())
}

// Adopt gives a new container what cloud-init gives a VM: the login user, and the pinned host key. It runs as root.
func Adopt(user string, clientKey, hostKey pki.SSHKey) secret.Text {
	s := newScript()
	s.include("common.sh", "apt.sh", "first-boot.sh")
	return s.call("adopt", user, clientKey.Public(), string(hostKey.Private()), hostKey.Public())
}

// Command runs one of the user's scripts, which stops at its first failure.
func Command(command spec.Command) secret.Text {
	s := newScript()
	for name, value := range plan.Sorted(command.Env) {
		s.set("export "+name, string(value.Value))
	}
	// The script is read from a pipe, so no part of it shows in the process list.
	s.WriteString(`run() { bash -e <(printf %s "$1"); }` + "\n")
	return s.call("run", command.Run)
}
