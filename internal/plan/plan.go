// Package plan turns a spec into named, addressed and placed machines, finds all that is wrong with it,
// and judges the change from one plan to the next. It does no I/O.
package plan

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// MaxMachines is the most machines that one stack may declare, absent ones included.
const MaxMachines = 2000

// Plan is a whole stack, resolved. It is stored in the stack's state.
type Plan struct {
	Hypervisors    map[string]Hypervisor `json:"hypervisors"`
	Networks       map[string]Network    `json:"networks"`
	SSH            SSH                   `json:"ssh"`
	Clusters       map[string]Cluster    `json:"clusters"`
	DefaultCluster string                `json:"defaultCluster"`
	Guests         map[string]Guest      `json:"guests"`
	DNS            DNS                   `json:"dns"`
	IPAM           IPAM                  `json:"ipam"`
	Ansible        Ansible               `json:"ansible"`
	Protect        bool                  `json:"protect"`
	AllowDelete    []string              `json:"allowDelete"`
	Timeouts       Timeouts              `json:"timeouts"`
	// DeclaredIDs are the VM ids that the stack gives out itself. A free id is never one of them.
	DeclaredIDs []IDRange `json:"declaredIds"`
}

// ClusterList returns the clusters by name.
func (p Plan) ClusterList() []Cluster {
	clusters := make([]Cluster, 0, len(p.Clusters))
	for _, name := range slices.Sorted(maps.Keys(p.Clusters)) {
		clusters = append(clusters, p.Clusters[name])
	}
	return clusters
}

// Nodes returns every cluster's nodes, cluster by cluster.
func (p Plan) Nodes() []Node {
	var nodes []Node
	for _, cluster := range p.ClusterList() {
		nodes = append(nodes, cluster.NodeList()...)
	}
	return nodes
}

// Hypervisor is how to reach a host. Exactly one of Libvirt and Proxmox is set.
type Hypervisor struct {
	Name    string   `json:"name"`
	Libvirt *Libvirt `json:"libvirt"`
	Proxmox *Proxmox `json:"proxmox"`
}

// Path locates the hypervisor in the config.
func (h Hypervisor) Path() spec.Path { return spec.Root("hypervisors").Key(h.Name) }

// Connection is the part of a hypervisor's settings that decides which host is reached.
func (h Hypervisor) Connection() string {
	if h.Libvirt != nil {
		return h.Libvirt.URI
	}
	return h.Proxmox.Endpoint + " " + h.Proxmox.Node
}

// AwaitsToken reports whether this is a preview in which another resource has yet to make the token.
func (h Hypervisor) AwaitsToken() bool { return h.Proxmox != nil && !h.Proxmox.Token.IsSet() }

// Libvirt is a libvirt daemon.
type Libvirt struct {
	URI       string `json:"uri"`
	Emulation bool   `json:"emulation"`
}

// Proxmox is one node of Proxmox VE. What is left empty here comes from the provider's environment.
type Proxmox struct {
	Endpoint     string          `json:"endpoint"`
	Node         string          `json:"node"`
	Token        spec.Credential `json:"token"`
	CAFile       string          `json:"caFile"`
	Fingerprint  string          `json:"fingerprint"`
	Insecure     *bool           `json:"insecure"`
	ImageStorage string          `json:"imageStorage"`
	Pool         string          `json:"pool"`
}

// IDRange is a run of VM ids, both ends included.
type IDRange struct {
	First int `json:"first"`
	Last  int `json:"last"`
}

// Network is an IPv4 subnet and the way machines attach to it.
type Network struct {
	Name    string       `json:"name"`
	CIDR    netip.Prefix `json:"cidr"`
	Bridge  string       `json:"bridge"`
	VLAN    int          `json:"vlan"`
	MTU     int          `json:"mtu"`
	Gateway netip.Addr   `json:"gateway"`
	DNS     []netip.Addr `json:"dns"`
	Domain  string       `json:"domain"`
	// Hypervisor is the host that makes a NAT network. It is empty for a bridge, and while no machine attaches.
	Hypervisor string `json:"hypervisor"`
}

// IsNAT reports whether the hypervisor makes the network.
func (n Network) IsNAT() bool { return n.Bridge == "" }

// Path locates the network in the config.
func (n Network) Path() spec.Path { return spec.Root("networks").Key(n.Name) }

// SSH is the login user of every machine.
type SSH struct {
	User           string   `json:"user"`
	Keys           []string `json:"keys"`
	KeyFiles       []string `json:"keyFiles"`
	PrivateKeyPath string   `json:"privateKeyPath"`
}

// Ansible is the inventory file that the stack writes, and the playbooks that it runs.
type Ansible struct {
	InventoryPath string   `json:"inventoryPath"`
	Playbooks     []string `json:"playbooks"`
}

// Timeouts limits the long waits.
type Timeouts struct {
	Boot  Duration `json:"boot"`
	Join  Duration `json:"join"`
	Drain Duration `json:"drain"`
}

// Cluster is one k3s cluster.
type Cluster struct {
	Name    string `json:"name"`
	Network string `json:"network"`
	// Domain is the cluster's own, or else its network's. It may be empty.
	Domain            string          `json:"domain"`
	K3s               K3s             `json:"k3s"`
	Image             Image           `json:"image"`
	APIAddress        netip.Addr      `json:"apiAddress"`
	IngressAddress    netip.Addr      `json:"ingressAddress"`
	LoadBalancerRange AddressRange    `json:"loadBalancerRange"`
	Nodes             map[string]Node `json:"nodes"`

	Cilium    Cilium             `json:"cilium"`
	Longhorn  *Longhorn          `json:"longhorn"`
	GitOps    *GitOps            `json:"gitops"`
	Tailscale *Tailscale         `json:"tailscale"`
	Secrets   map[string]Secret  `json:"secrets"`
	Charts    map[string]Release `json:"charts"`
}

// Path locates the cluster in the config.
func (c Cluster) Path() spec.Path { return spec.Root("clusters").Key(c.Name) }

// NodeList returns the servers, then the workers pool by pool, each in number order.
func (c Cluster) NodeList() []Node {
	return slices.SortedFunc(maps.Values(c.Nodes), compareNodes)
}

// WithRole returns the servers or the workers, in NodeList's order.
func (c Cluster) WithRole(role Role) []Node {
	return slices.DeleteFunc(c.NodeList(), func(n Node) bool { return n.Role != role })
}

// APIHost is where clients reach the API: the API address, or else the first server.
func (c Cluster) APIHost() netip.Addr {
	if c.APIAddress.IsValid() {
		return c.APIAddress
	}
	return c.WithRole(Server)[0].Address()
}

// K3s is a cluster's k3s release and settings.
type K3s struct {
	Version Version `json:"version"`
	// Release is the URL or folder that holds this version's assets.
	Release     string       `json:"release"`
	PodCIDR     netip.Prefix `json:"podCidr"`
	ServiceCIDR netip.Prefix `json:"serviceCidr"`
	Snapshots   Snapshots    `json:"snapshots"`
	// Airgap is set if nodes get the release's image bundle.
	Airgap     bool                `json:"airgap"`
	Registries map[string]Registry `json:"registries"`
	// Config is the user's own keys, each with its values as k3s will read them. Any may be a password.
	Config map[string][]secret.Text `json:"config"`
}

// Snapshots schedules etcd snapshots. Zero values leave k3s's defaults.
type Snapshots struct {
	Schedule  string   `json:"schedule"`
	Retention int      `json:"retention"`
	S3        *spec.S3 `json:"s3"`
}

// Image is what an OS disk starts from: a URL or file in Source, a template, or nothing but an installer.
type Image struct {
	Source   string   `json:"source"`
	Checksum Checksum `json:"checksum"`
	// Template is a VM template's name or id or, for a container, storage:vztmpl/file.
	Template    string `json:"template"`
	LinkedClone bool   `json:"linkedClone"`
	// ISO is an installer by URL or path, which Checksum then belongs to. StoredISO is one that Proxmox has, as storage:iso/file.
	ISO       string `json:"iso"`
	StoredISO string `json:"storedIso"`
	Netboot   bool   `json:"netboot"`
}

// IsInstaller reports whether the machine starts with a blank disk, and so with no cloud-init and no login of ours.
func (i Image) IsInstaller() bool { return i.ISO != "" || i.StoredISO != "" || i.Netboot }
