package plan

import (
	"cmp"
	"maps"
	"net"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

// Role is what k3s runs as on a node.
type Role string

// The roles are named as k3s names them.
const (
	Server Role = "server"
	Agent  Role = "agent"
	// GuestRole is that of a machine outside any cluster.
	GuestRole Role = "guest"
)

// Title is the role as tags and outputs spell it.
func (r Role) Title() string {
	return map[Role]string{Server: "control-plane", Agent: "worker", GuestRole: "guest"}[r]
}

// ServerPool is the pool name of every cluster's servers.
const ServerPool = "servers"

// The data disks whose names give them a purpose, and where those mount.
const (
	EtcdDisk      = "etcd"
	EtcdMount     = "/var/lib/rancher/k3s/server/db"
	LonghornDisk  = "longhorn"
	LonghornMount = "/var/lib/longhorn"
)

// Node is a machine with a place in a cluster.
type Node struct {
	Machine
	Cluster string `json:"cluster"`
	Role    Role   `json:"role"`
	Pool    string `json:"pool"`
	// Number counts from 1 within the pool.
	Number int               `json:"number"`
	Labels map[string]string `json:"labels"`
	Taints []Taint           `json:"taints"`
	// OnlyDisks marks, in a plan that was corrected by what exists, a node whose machine holds nothing.
	OnlyDisks bool `json:"-"`
	// MaxUnavailable is how many nodes of the pool may be down at once.
	MaxUnavailable int `json:"maxUnavailable"`
}

// Path locates the node's pool, or the guest, in the config.
func (n Node) Path() spec.Path {
	if n.Role == GuestRole {
		return Guest{Machine: n.Machine}.Path()
	}
	return poolPath(n.Cluster, n.Role, n.Pool)
}

func poolPath(cluster string, role Role, pool string) spec.Path {
	if role == Server {
		return spec.Root("clusters").Key(cluster, ServerPool)
	}
	return spec.Root("clusters").Key(cluster, "workers", pool)
}

func compareNodes(a, b Node) int {
	// "server" sorts after "agent", so the roles are compared backwards.
	return cmp.Or(cmp.Compare(b.Role, a.Role), cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Number, b.Number))
}

// Machine is a virtual machine or a container.
type Machine struct {
	Name       string `json:"name"`
	Hypervisor string `json:"hypervisor"`
	// VMID is 0 where the hypervisor picks one, or has none.
	VMID     int      `json:"vmId"`
	Hardware Hardware `json:"hardware"`
	OSDisk   OSDisk   `json:"osDisk"`
	// Disks are the data disks, by name. A disk's name is also its serial.
	Disks map[string]Disk `json:"disks"`
	// NICs starts with the one that has the default route.
	NICs        []NIC    `json:"nics"`
	OnBoot      bool     `json:"onBoot"`
	Tags        []string `json:"tags"`
	Description string   `json:"description"`
	// OwnHostname is set for a guest whose hostname is not its name.
	OwnHostname string `json:"hostname"`
	// Container is nil for a VM. Of its Hardware, a container has only CPUs and Memory.
	Container *Container `json:"container"`
	// Packages and Commands are the user's own. The resources that run them store them, so the plan does not.
	Packages []string       `json:"-"`
	Commands []spec.Command `json:"-"`
}

// Hostname is what the machine calls itself.
func (m Machine) Hostname() string { return cmp.Or(m.OwnHostname, m.Name) }

// Container is what only an LXC container has.
type Container struct {
	Privileged bool `json:"privileged"`
	Nesting    bool `json:"nesting"`
	Swap       Size `json:"swap"`
	// NICName names the first card. The one at index i after it is eth<i>.
	NICName string `json:"nicName"`
}

// Address is the machine's address on its first network.
func (m Machine) Address() netip.Addr { return m.NICs[0].Address }

// DiskNames returns the data disks' names in order.
func (m Machine) DiskNames() []string { return slices.Sorted(maps.Keys(m.Disks)) }

// Hardware is all of a machine that changes only while it is off.
type Hardware struct {
	CPUs    int  `json:"cpus"`
	Memory  Size `json:"memory"`
	Sockets int  `json:"sockets"`
	// MaxCPUs is never below CPUs, and is a multiple of Sockets.
	MaxCPUs int `json:"maxCpus"`
	// CPUType is HostCPU or a QEMU model.
	CPUType string `json:"cpuType"`
	Balloon Size   `json:"balloon"`
	Agent   bool   `json:"agent"`
	UEFI    bool   `json:"uefi"`
	Machine string `json:"machine"`
}

// Firmware is the firmware as the config names it.
func (h Hardware) Firmware() string {
	if h.UEFI {
		return "uefi"
	}
	return "bios"
}

// HostCPU passes the host's CPU through.
const HostCPU = "host"

// OSDisk is a machine's boot disk.
type OSDisk struct {
	Size    Size   `json:"size"`
	Storage string `json:"storage"`
	// AtLeast is set where the size is the default, which yields to a larger template.
	AtLeast bool `json:"atLeast"`
}

// Disk is a data disk.
type Disk struct {
	Size    Size   `json:"size"`
	Storage string `json:"storage"`
	Mount   string `json:"mount"`
}

// NIC is a machine's place on a network.
type NIC struct {
	Network string     `json:"network"`
	Address netip.Addr `json:"address"`
	// FixedMAC is a guest's own choice, in lower case with colons.
	FixedMAC string `json:"mac"`
}

func (n NIC) String() string { return n.Address.String() + " on " + n.Network }

// ownMACPrefix is locally administered.
var ownMACPrefix = [2]byte{0x06, 0x6b}

// MAC is made from the address, so it is as unique on its LAN and as steady as that is.
func (n NIC) MAC() string {
	if n.FixedMAC != "" {
		return n.FixedMAC
	}
	a := n.Address.As4()
	return net.HardwareAddr{ownMACPrefix[0], ownMACPrefix[1], a[0], a[1], a[2], a[3]}.String()
}

// Taint is a Kubernetes taint.
type Taint struct {
	Key    string `json:"key"`
	Value  string `json:"value"`
	Effect string `json:"effect"`
}

func (t Taint) String() string {
	if t.Value == "" {
		return t.Key + ":" + t.Effect
	}
	return t.Key + "=" + t.Value + ":" + t.Effect
}
