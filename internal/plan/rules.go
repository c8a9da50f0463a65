package plan

import "strings"

const (
	newNodes   = "Add nodes that have the new value, in a new pool or at the end of this one, then mark the old ones absent."
	newGuest   = "Keep it, or build a second guest with the new value and move the data to it."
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
	{Scope: SiteScope, Keys: []string{"dns", "ipam"}, Note: "Only what the stack made there is changed."},
	{Scope: SiteScope, Keys: []string{"ansible"}, Note: "A new or edited playbook runs. A removed one undoes nothing."},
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
	{Scope: ClusterScope, Keys: []string{"k3s.mirror", "cilium.mirror", "cilium.gatewayApi", "cilium.values", "loadBalancerRange", "ingressAddress"}},
	{Scope: ClusterScope, Keys: []string{"cilium.version", "longhorn.version"}, Note: "A downgrade or a skipped minor release is refused."},
	{Scope: ClusterScope, Keys: []string{"k3s.airgap"}, Note: "For nodes that are built or restarted from now on."},
	{Scope: ClusterScope, Keys: []string{"packages", "commands"}, Note: "What is new is installed or run. Removing one undoes nothing."},
	{Scope: ClusterScope, Keys: []string{"secrets"}, Note: "A removed Secret is deleted, and its namespace stays. A change of its type is refused."},
	{Scope: ClusterScope, Keys: []string{"charts"}, Note: "Removing one needs `site:allowDelete`. A new `namespace` is refused."},
	{
		Scope: ClusterScope, Keys: []string{"gitops"},
		Note: "Removing it leaves the workloads. A new `engine` is refused. With `prune`, a new `url`, `branch` or `path` needs `site:allowDelete`.",
	},
	{
		Scope: ClusterScope, Keys: []string{"longhorn"}, Effect: RestartK3s, serversOnly: true, value: func(s subject) any { return defaultClass(s.cluster) },
		Case: "when the default storage class changes", Note: "Servers only. Other edits apply live. Removing it is refused while it has volumes.",
	},
	{
		Scope: ClusterScope, Keys: []string{"tailscale"}, Effect: RestartK3s, serversOnly: true, value: func(s subject) any { return orDefault(s.cluster.Tailscale, Tailscale{}).Tailnet },
		Case: "when added or removed", Note: "Servers only, for their certificates. Other edits apply live.",
	},
	{Scope: ClusterScope, Keys: []string{"domain"}, Effect: RestartK3s, serversOnly: true, value: func(s subject) any { return s.cluster.Domain }, Note: "Servers only, for their certificates."},
	{Scope: ClusterScope, Keys: []string{"k3s.registries", "k3s.dockerConfig"}, Effect: RestartK3s, value: func(s subject) any { return concealed(s.cluster.K3s.Registries) }},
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
	{Scope: PoolScope, Keys: []string{"packages", "commands"}, Note: "As a cluster's."},
	{Scope: PoolScope, Keys: []string{"cpus"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.CPUs }, when: isVM, Note: "Live for a container."},
	{Scope: PoolScope, Keys: []string{"memory"}, Effect: StopAndStart, value: func(s subject) any { return s.node.Hardware.Memory }, when: isVM, Note: "Live for a container."},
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
		Scope: PoolScope, Keys: []string{"firstAddress", "addresses", "address"}, Effect: Refused, value: func(s subject) any { return s.node.Address() },
		Note: "the stack, etcd and the certificates know a machine by its address", Instead: "Keep each address in its place in the list. To drop one node, set nodes.<name>.absent.",
	},
	{
		Scope: PoolScope, Keys: []string{"extraNetworks"}, Effect: Refused, value: func(s subject) any { return s.node.NICs[1:] },
		Note: "a machine's network cards are fixed when it is built", Instead: newNodes,
	},
	{
		Scope: PoolScope, Keys: []string{"namePrefix"}, Effect: Refused, value: func(s subject) any { return strings.TrimSuffix(s.node.Role.Title()+" of "+s.node.Cluster, " of ") },
		Note: "a machine keeps its name, its cluster and its role", Instead: "Keep the names. " + newNodes,
	},

	{Scope: GuestScope, Keys: []string{"hostname", "power", "swap", "upgradePackages"}},
	{Scope: GuestScope, Keys: []string{"image"}, Note: "For a guest that is built from now on. An installer's ISO is swapped, and the disk stays."},
	{Scope: GuestScope, Keys: []string{"dns"}, Effect: StopAndStart, value: func(s subject) any { return s.guest.DNS }},
	{Scope: GuestScope, Keys: []string{"nesting"}, Effect: StopAndStart, value: func(s subject) any { return container(s).Nesting }, when: staysContainer},
	guestRule("kind", "a VM and a container share no disk", func(s subject) any { return s.guest.Kind() }, nil),
	guestRule("image", "an installer's system and a cloud image's are set up in different ways",
		func(s subject) any {
			return map[bool]string{true: "an installer", false: "an image"}[s.guest.Image.IsInstaller()]
		}, nil),
	guestRule("network", "the guest is attached to it", func(s subject) any { return s.node.NICs[0].Network }, nil),
	guestRule("mac", "the guest's network config goes by it", func(s subject) any { return fixedMACs(s.node) }, nil),
	guestRule("nicName", "the guest's network config goes by it", func(s subject) any { return container(s).NICName }, staysContainer),
	guestRule("unprivileged", "it decides who owns every file", func(s subject) any { return !container(s).Privileged }, staysContainer),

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
