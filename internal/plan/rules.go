package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
)

// Effect is what it takes to apply an edit to machines that exist.
type Effect int

// The effects, from the lightest to the heaviest.
const (
	Live Effect = iota
	RestartK3s
	StopAndStart
	Refused
)

func (e Effect) String() string {
	return [...]string{"applies live", "restarts k3s", "stops and starts the machine", "refused"}[e]
}

// Scope is the kind of config block that a rule's keys lie in.
type Scope string

// A pool's keys also stand under its nodes, and a disk's under a pool or a node.
const (
	SiteScope       Scope = "site"
	HypervisorScope Scope = "hypervisors.*"
	NetworkScope    Scope = "networks.*"
	ClusterScope    Scope = "clusters.*"
	PoolScope       Scope = "pool"
	DiskScope       Scope = "disks.*"
)

// Rule says what an edit of some config keys does.
type Rule struct {
	Scope Scope
	// Keys are dotted paths inside the scope. The first is the one that messages name.
	Keys   []string
	Effect Effect
	// Note says more about an edit. For a refusal it is the reason, and Instead is the way round.
	Note    string
	Instead string
	// Case says in words to which edits `when` limits the rule.
	Case string
	when func(before, after subject) bool
	// value shows what the keys amount to. Rules that ask for no restart and refuse nothing have none.
	value       func(subject) any
	serversOnly bool
	// movesDisks marks a rule outside DiskScope that holds even for a node of which only data disks exist.
	movesDisks bool
}

// subject is the part of a plan that a rule looks at. Its scope says which fields are filled.
type subject struct {
	ssh        SSH
	hypervisor Hypervisor
	network    Network
	cluster    Cluster
	node       Node
	disk       Disk
}

const (
	newNodes   = "Add nodes that have the new value, in a new pool or at the end of this one, then mark the old ones absent."
	newCluster = "Build a second cluster with the new value, and move the workloads to it."
)

// fixedK3sKeys must be the same on all servers, so no server could restart with a new value.
var fixedK3sKeys = []string{
	"cluster-dns", "cluster-domain", "disable-cloud-controller", "disable-helm-controller", "egress-selector-mode",
	"embedded-registry", "flannel-external-ip", "flannel-ipv6-masq", "secrets-encryption-provider", "supervisor-metrics",
}

// Rules sorts every config key by what an edit of it does. The preview, each resource's own check
// and the reference page all read this table.
var Rules = []Rule{
	{Scope: SiteScope, Keys: []string{"defaultCluster", "protect", "allowDelete", "timeouts", "ssh.privateKeyPath"}, Note: "No machine is touched."},
	{Scope: SiteScope, Keys: []string{"ssh.authorizedKeys"}, Note: "Keys that leave the list are removed. Keys that you added by hand stay."},
	{
		Scope: SiteScope, Keys: []string{"ssh.user"}, Effect: Refused, value: func(s subject) any { return s.ssh.User },
		Note: "the stack works through that user", Instead: "Keep it, and add more users with Ansible.",
	},

	{
		Scope: HypervisorScope, Keys: []string{"libvirt.uri", "proxmox.endpoint", "proxmox.node", "proxmox.token", "proxmox.caFile", "proxmox.fingerprint", "proxmox.insecure"},
		Note: "The stack's machines must be found there, or the preview refuses.",
	},
	{Scope: HypervisorScope, Keys: []string{"proxmox.imageStorage", "proxmox.pool"}, Note: "For machines built from now on."},
	{Scope: HypervisorScope, Keys: []string{"storage"}, Note: "Refused if it would move a disk that exists: pin those with the pool's `storage`."},
	{
		Scope: HypervisorScope, Keys: []string{"libvirt.emulation"}, Effect: StopAndStart,
		value: func(s subject) any { return s.hypervisor.Libvirt != nil && s.hypervisor.Libvirt.Emulation },
	},

	{Scope: NetworkScope, Keys: []string{"dns"}, Effect: StopAndStart, value: func(s subject) any { return s.network.DNS }},
	{Scope: NetworkScope, Keys: []string{"domain"}, Effect: StopAndStart, value: func(s subject) any { return s.network.Domain }},
	{
		Scope: NetworkScope, Keys: []string{"gateway"}, Effect: StopAndStart, value: func(s subject) any { return s.network.Gateway },
		Case: "on a bridge", when: func(_, after subject) bool { return !after.network.IsNAT() },
	},
	{
		Scope: NetworkScope, Keys: []string{"gateway"}, Effect: Refused, value: func(s subject) any { return s.network.Gateway },
		Case: "on a NAT network", when: func(_, after subject) bool { return after.network.IsNAT() },
		Note: "libvirt would cut off all machines at once", Instead: newCluster,
	},
	networkRule("cidr", func(n Network) any { return n.CIDR }),
	networkRule("bridge", func(n Network) any { return n.Bridge }),
	networkRule("vlan", func(n Network) any { return n.VLAN }),
	networkRule("mtu", func(n Network) any { return n.MTU }),

	{Scope: ClusterScope, Keys: []string{"image"}, Note: "For machines built from now on. `k3svm replace --all` rolls the others onto it."},
	{Scope: ClusterScope, Keys: []string{"k3s.mirror", "cilium.mirror", "cilium.gatewayApi", "cilium.values", "loadBalancerRange"}},
	{Scope: ClusterScope, Keys: []string{"cilium.version"}, Note: "A downgrade or a skipped minor release is refused."},
	{
		Scope: ClusterScope, Keys: []string{"k3s.version"}, Effect: RestartK3s, value: func(s subject) any { return s.cluster.K3s.Version },
		Note: "After an etcd snapshot, servers first. A downgrade or a skipped minor release is refused.",
	},
	{
		Scope: ClusterScope, Keys: []string{"k3s.snapshots"}, Effect: RestartK3s, serversOnly: true,
		value: func(s subject) any { return concealed(s.cluster.K3s.Snapshots) }, Note: "Servers only.",
	},
	{
		Scope: ClusterScope, Keys: []string{"k3s.config"}, Effect: RestartK3s, value: func(s subject) any { return concealed(s.cluster.K3s.Config) },
		Note: "Workers restart only for keys that agents read.",
	},
	{
		Scope: ClusterScope, Keys: []string{"k3s.config"}, Effect: Refused, value: func(s subject) any { return concealed(s.cluster.K3s.fixedConfig()) },
		Case: "for " + strings.Join(fixedK3sKeys, ", "),
		Note: "k3s refuses a server that differs from the others in " + strings.Join(fixedK3sKeys, ", "), Instead: newCluster,
	},
	{
		Scope: ClusterScope, Keys: []string{"k3s.podCidr"}, Effect: Refused, value: func(s subject) any { return s.cluster.K3s.PodCIDR },
		Note: "every pod has an address from it", Instead: newCluster,
	},
	{
		Scope: ClusterScope, Keys: []string{"k3s.serviceCidr"}, Effect: Refused, value: func(s subject) any { return s.cluster.K3s.ServiceCIDR },
		Note: "every Service has an address from it", Instead: newCluster,
	},
	{
		Scope: ClusterScope, Keys: []string{"apiAddress"}, Effect: RestartK3s, serversOnly: true, value: apiAddress,
		Case: "when added", when: func(before, _ subject) bool { return !before.cluster.APIAddress.IsValid() }, Note: "Servers only.",
	},
	{
		Scope: ClusterScope, Keys: []string{"apiAddress"}, Effect: Refused, value: apiAddress,
		Case: "when changed or removed", when: func(before, _ subject) bool { return before.cluster.APIAddress.IsValid() },
		Note: "every kubeconfig and worker points at it", Instead: "Keep it. To reach the API by another name too, add that to tls-san in k3s.config.",
	},
	{
		Scope: ClusterScope, Keys: []string{"network"}, Effect: Refused, value: func(s subject) any { return s.cluster.Network },
		Note: "the nodes are attached to it", Instead: "Keep the network's name. " + newCluster,
	},

	{Scope: PoolScope, Keys: []string{"count", "absent"}, Note: "New nodes join. A leaving node is drained and taken out of etcd before its machine goes."},
	{Scope: PoolScope, Keys: []string{"labels", "taints", "tags", "description", "onBoot", "maxUnavailable"}, Note: "Removals included."},
	{Scope: PoolScope, Keys: []string{"cpus"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.CPUs }},
	{Scope: PoolScope, Keys: []string{"memory"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.Memory }},
	{Scope: PoolScope, Keys: []string{"hardware.sockets"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.Sockets }},
	{
		Scope: PoolScope, Keys: []string{"hardware.maxCpus"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.MaxCPUs },
		when: func(before, after subject) bool { return before.node.Hardware.CPUs == after.node.Hardware.CPUs },
	},
	{Scope: PoolScope, Keys: []string{"hardware.cpuType"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.CPUType }},
	{Scope: PoolScope, Keys: []string{"hardware.balloon"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.Balloon }, Note: "Live where Proxmox can do it so."},
	{Scope: PoolScope, Keys: []string{"hardware.agent"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.Agent }},
	{
		Scope: PoolScope, Keys: []string{"hardware.firmware"}, Effect: Refused, value: func(s subject) any { return s.node.Hardware.Firmware() },
		Note: "the installed system may not boot under another", Instead: newNodes,
	},
	{
		Scope: PoolScope, Keys: []string{"hardware.machine"}, Effect: Refused, value: func(s subject) any { return s.node.Hardware.Machine },
		Note: "it would move every device", Instead: newNodes,
	},
	{Scope: PoolScope, Keys: []string{"osDisk"}, Case: "when larger", Note: "The filesystem grows with it."},
	{
		Scope: PoolScope, Keys: []string{"osDisk"}, Effect: Refused, value: func(s subject) any { return s.node.OSDisk.Size },
		Case: "when smaller", when: func(before, after subject) bool {
			return !after.node.OSDisk.AtLeast && after.node.OSDisk.Size < before.node.OSDisk.Size
		},
		Note: "a disk can't shrink", Instead: "Keep the larger size. " + newNodes,
	},
	{
		Scope: PoolScope, Keys: []string{"storage"}, Effect: Refused, value: func(s subject) any { return s.node.OSDisk.Storage },
		Note: "k3svm doesn't move disks", Instead: "Keep the old storage, here or on the hypervisor. " + newNodes,
	},
	{
		Scope: PoolScope, Keys: []string{"hypervisor", "hypervisors"}, Effect: Refused, value: func(s subject) any { return s.node.Hypervisor }, movesDisks: true,
		Note: "k3svm doesn't move machines", Instead: "Pin the existing nodes with nodes.<name>.hypervisor. A VM that you migrate in Proxmox needs no edit.",
	},
	{
		Scope: PoolScope, Keys: []string{"firstVmId", "vmId"}, Effect: Refused, value: func(s subject) any { return s.node.VMID },
		Case: "unless removed", when: func(_, after subject) bool { return after.node.VMID != 0 },
		Note: "a VM keeps its id", Instead: "Pin the existing nodes with nodes.<name>.vmId.",
	},
	{
		Scope: PoolScope, Keys: []string{"firstAddress", "addresses"}, Effect: Refused, value: func(s subject) any { return s.node.Address() },
		Note: "etcd and the certificates know a node by its address", Instead: "Keep each address in its place in the list. To drop one node, set nodes.<name>.absent.",
	},
	{
		Scope: PoolScope, Keys: []string{"extraNetworks"}, Effect: Refused, value: func(s subject) any { return s.node.NICs[1:] },
		Note: "a node's network cards are fixed when it is built", Instead: newNodes,
	},
	{
		Scope: PoolScope, Keys: []string{"namePrefix"}, Effect: Refused, value: func(s subject) any { return s.node.Role.Title() + " of " + s.node.Cluster },
		Note: "a machine keeps its name, its cluster and its role", Instead: "Keep the names. " + newNodes,
	},

	{Scope: DiskScope, Keys: []string{"size"}, Case: "when larger", Note: "The filesystem grows with it."},
	{
		Scope: DiskScope, Keys: []string{"size"}, Effect: Refused, value: func(s subject) any { return s.disk.Size },
		Case: "when smaller", when: func(before, after subject) bool { return after.disk.Size < before.disk.Size },
		Note: "a disk can't shrink", Instead: "Keep the larger size, or remove the disk and add a smaller one.",
	},
	{
		Scope: DiskScope, Keys: []string{"storage"}, Effect: Refused, value: func(s subject) any { return s.disk.Storage },
		Note: "k3svm doesn't move disks", Instead: "Keep the old storage, or remove the disk and add it again.",
	},
	{
		Scope: DiskScope, Keys: []string{"mount"}, Effect: Refused, value: func(s subject) any { return s.disk.Mount },
		Note: "pods know their data by that path", Instead: "Keep it, or add a second disk and copy the data.",
	},
}

func networkRule(key string, value func(Network) any) Rule {
	return Rule{
		Scope: NetworkScope, Keys: []string{key}, Effect: Refused, value: func(s subject) any { return value(s.network) },
		Note: "changed nodes could no longer reach the others", Instead: newCluster,
	}
}

func apiAddress(s subject) any {
	if !s.cluster.APIAddress.IsValid() {
		return ""
	}
	return s.cluster.APIAddress
}

// hidden is a value that is compared but never shown.
type hidden struct{ json secret.Text }

func concealed(value any) hidden {
	// Plans are stored as JSON, so their parts always encode.
	text, _ := json.Marshal(value)
	if string(text) == "null" {
		text = []byte("{}")
	}
	return hidden{secret.Text(text)}
}

func (k K3s) fixedConfig() map[string][]secret.Text {
	config := maps.Clone(k.Config)
	maps.DeleteFunc(config, func(key string, _ []secret.Text) bool { return !slices.Contains(fixedK3sKeys, key) })
	return config
}

// edit describes how the rule's value differs, or returns "" if the rule doesn't apply.
func (r Rule) edit(before, after subject) string {
	if r.value == nil || r.when != nil && !r.when(before, after) {
		return ""
	}
	from, to := r.value(before), r.value(after)
	if _, isHidden := from.(hidden); isHidden {
		if from == to {
			return ""
		}
		return "changes"
	}
	show := func(value any) string { return cmp.Or(strings.Trim(fmt.Sprint(value), "[]"), "none") }
	if show(from) == show(to) {
		return ""
	}
	return fmt.Sprintf("changes from %s to %s", show(from), show(to))
}
