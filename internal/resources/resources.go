// Package resources declares the provider's resources: what the program gives each, and what it stores.
// These types are the format of a stack's state. A field may be added; none may change its name or meaning.
package resources

import (
	"net/netip"
	"time"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
)

// Package is the provider's name.
const Package = "k3svm"

// The resources' type tokens.
const (
	Plan         = Package + ":index:Plan"
	Keys         = Package + ":index:Keys"
	Identity     = Package + ":index:Identity"
	Network      = Package + ":index:Network"
	Disk         = Package + ":index:Disk"
	CloudInit    = Package + ":index:CloudInit"
	Machine      = Package + ":index:Machine"
	ControlPlane = Package + ":index:ControlPlane"
	Node         = Package + ":index:Node"
	Manifest     = Package + ":index:Manifest"
	Ready        = Package + ":index:Ready"
	Tailnet      = Package + ":index:Tailnet"
	Handover     = Package + ":index:Handover"
	VolumeGuard  = Package + ":index:VolumeGuard"
	Activation   = Package + ":index:Activation"
	Inventory    = Package + ":index:Inventory"
)

// Provider is the token of the provider itself. Each plan has one.
const Provider = "pulumi:providers:" + Package

// Config is the provider's config.
type Config struct {
	// Protect repeats site:protect where a destroy can see it: that reaches the Plan last.
	Protect bool `json:"protect"`
	// DeclaredIDs stands here and in no machine's inputs, so that a new pool changes no other machine.
	DeclaredIDs []plan.IDRange `json:"declaredIds"`
}

// None is the state of a resource that stores nothing beyond its inputs.
type None struct{}

// PlanArgs is the whole resolved stack. The resource's id is the stack's ownership id.
type PlanArgs struct{ plan.Plan }

// Owned ties a resource to its stack.
type Owned struct {
	Owner string `json:"owner"`
}

// Hosted is a resource on a hypervisor. How to reach that is no part of the resource's identity.
type Hosted struct {
	Owned
	Host plan.Hypervisor `json:"host"`
}

// KeysArgs has nothing to choose.
type KeysArgs struct{ Owned }

// KeysState holds the stack's SSH keys.
type KeysState struct {
	// Seed is what the client key and every host key derive from.
	Seed       secret.Text `json:"seed"`
	PrivateKey secret.Text `json:"privateKey"`
}

// Login is how the stack gets into its machines.
type Login struct {
	User    string      `json:"user"`
	KeySeed secret.Text `json:"keySeed"`
}

// IdentityArgs says what the kubeconfig points at.
type IdentityArgs struct {
	Owned
	Cluster string     `json:"cluster"`
	APIHost netip.Addr `json:"apiHost"`
}

// IdentityState is a cluster's tokens, CAs and kubeconfig.
type IdentityState struct {
	pki.Cluster
	Kubeconfig secret.Text `json:"kubeconfig"`
	Expires    time.Time   `json:"expires"`
}

// NetworkArgs is a NAT network.
type NetworkArgs struct {
	Hosted
	Network plan.Network `json:"network"`
}

// NetworkState is what the last refresh saw.
type NetworkState struct {
	Stopped bool `json:"stopped"`
}

// DiskArgs is a data disk.
type DiskArgs struct {
	Hosted
	hypervisor.Disk
}

// CloudInitArgs is what a machine's first boot needs.
type CloudInitArgs struct {
	Hosted
	Login
	hypervisor.Seed
	// Hostname is set where it is not the machine's name.
	Hostname string                  `json:"hostname"`
	NICs     []plan.NIC              `json:"nics"`
	Networks map[string]plan.Network `json:"networks"`
}

// MachineArgs is a virtual machine or a container.
type MachineArgs struct {
	Hosted
	Login
	hypervisor.Machine
	// DiskIDs changes when a data disk was lost and made again, so that the new one is attached.
	DiskIDs     []string      `json:"diskIds"`
	BootTimeout plan.Duration `json:"bootTimeout"`
}

// MachineState is a machine as it was last seen.
type MachineState struct {
	hypervisor.Placement
	// Booted is unset while the first boot hasn't succeeded.
	Booted bool `json:"booted"`
	// Drift names what a refresh found otherwise than planned.
	Drift []string `json:"drift"`
	// Revision counts updates, so that the Node looks again after each.
	Revision int `json:"revision"`
}

// Member is a node's name and address.
type Member struct {
	Name    string     `json:"name"`
	Address netip.Addr `json:"address"`
}

// Access is how the provider reaches a cluster.
type Access struct {
	Owned
	Cluster    string        `json:"cluster"`
	Servers    []Member      `json:"servers"`
	APIAddress netip.Addr    `json:"apiAddress"`
	Kubeconfig secret.Text   `json:"kubeconfig"`
	Token      secret.Text   `json:"token"`
	Timeouts   plan.Timeouts `json:"timeouts"`
}

// ControlPlaneArgs is what it takes to found a cluster.
type ControlPlaneArgs struct {
	Access
	Login
	AgentToken secret.Text            `json:"agentToken"`
	TLSFiles   map[string]secret.Text `json:"tlsFiles"`
	K3s        plan.K3s               `json:"k3s"`
	// Releases are those that the stack keeps up. With Longhorn, they are here because judging an edit takes the cluster.
	Releases []plan.Release `json:"releases"`
	Longhorn *plan.Longhorn `json:"longhorn"`
}

// NodeArgs is a machine's place in a cluster.
type NodeArgs struct {
	Access
	Login
	Host           plan.Hypervisor    `json:"host"`
	Machine        hypervisor.Machine `json:"machine"`
	Role           plan.Role          `json:"role"`
	Pool           string             `json:"pool"`
	MaxUnavailable int                `json:"maxUnavailable"`
	Labels         map[string]string  `json:"labels"`
	Taints         []plan.Taint       `json:"taints"`
	K3sVersion     plan.Version       `json:"k3sVersion"`
	K3sRelease     string             `json:"k3sRelease"`
	Airgap         bool               `json:"airgap"`
	Staged
}

// Staged ties a resource to all that may wait on a machine.
type Staged struct {
	// MachineID is new for a rebuilt machine.
	MachineID string `json:"machineId"`
	// MachineRevision and Bootstrap change whenever something may have been staged.
	MachineRevision int    `json:"machineRevision"`
	Bootstrap       string `json:"bootstrap"`
}

// ActivationArgs is a guest, as it is to run.
type ActivationArgs struct {
	Hosted
	Login
	Staged
	Machine     hypervisor.Machine `json:"machine"`
	BootTimeout plan.Duration      `json:"bootTimeout"`
}

// TailnetArgs is a node's place in a tailnet.
type TailnetArgs struct {
	Owned
	Login
	Member
	MachineID string       `json:"machineId"`
	Tailnet   string       `json:"tailnet"`
	Version   plan.Version `json:"version"`
	Archive   string       `json:"archive"`
	Flags     []string     `json:"flags"`
	AuthKey   secret.Text  `json:"authKey"`
}

// TailnetState has the name that the tailnet gave the node.
type TailnetState struct {
	DNSName string `json:"dnsName"`
}

// HandoverState says whether the stack has let go of Cilium.
type HandoverState struct {
	Done bool `json:"done"`
}

// InventoryArgs is an inventory file.
type InventoryArgs struct {
	Owned
	Path    string `json:"path"`
	Content string `json:"content"`
}

// NodeState says when the node's certificates end.
type NodeState struct {
	Expires time.Time `json:"expires"`
}

// ManifestArgs is Kubernetes objects: given as YAML, or downloaded.
type ManifestArgs struct {
	Access
	YAML string `json:"yaml"`
	// Secrets is YAML that holds secrets.
	Secrets  secret.Text   `json:"secrets"`
	Source   string        `json:"source"`
	Checksum plan.Checksum `json:"checksum"`
	// OfCilium marks objects that stay when Cilium is handed over.
	OfCilium bool `json:"ofCilium"`
	// Keep leaves objects in the cluster when they leave the manifest. Deleting a CRD would delete users' objects.
	Keep bool `json:"keep"`
}

// ManifestState lists what was applied.
type ManifestState struct {
	Objects []ObjectRef `json:"objects"`
	// Incomplete is set by a refresh that misses one of them.
	Incomplete bool `json:"incomplete"`
}

// ObjectRef names a Kubernetes object.
type ObjectRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace"`
	Name       string `json:"name"`
}

// ReadyArgs lists the nodes that must be Ready, with the ids of their Node resources.
type ReadyArgs struct {
	Access
	Nodes map[string]string `json:"nodes"`
	// CiliumRevision makes the gate wait again after each upgrade of the release.
	CiliumRevision int `json:"ciliumRevision"`
}

// ServersOf lists a cluster's servers in order.
func ServersOf(cluster plan.Cluster) []Member {
	var servers []Member
	for _, server := range cluster.WithRole(plan.Server) {
		servers = append(servers, Member{server.Name, server.Address()})
	}
	return servers
}
