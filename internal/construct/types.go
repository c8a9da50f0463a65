package construct

import (
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/spec"
)

// The comments in this file are the help that other languages' SDKs show.

// All that the stack's `site:*` config describes: its clusters, guests, DNS and IPAM. It takes no inputs.
type stackInputs struct{}

// A k3s cluster with Cilium, and the machines that it runs on. The resource's name is the cluster's.
type clusterInputs struct {
	spec.Cluster
	shared
}

// A VM or a container outside any cluster. The resource's name is the guest's.
type guestInputs struct {
	spec.Guest
	shared
}

// shared is the inputs that stand at the top of a stack file.
type shared struct {
	// Hypervisors are the hosts that run the machines, by name.
	Hypervisors map[string]spec.Hypervisor `json:"hypervisors"`
	// Networks are the subnets that the machines attach to, by name.
	Networks map[string]spec.Network `json:"networks"`
	// SSH is the login user of every machine.
	SSH spec.SSH `json:"ssh"`
	// Timeouts limits the long waits.
	Timeouts spec.Timeouts `json:"timeouts"`
	// Protect makes `pulumi destroy` refuse. It defaults to true.
	Protect *bool `json:"protect"`
	// AllowDelete names the pools, data disks and charts that an edit may remove.
	AllowDelete []string `json:"allowDelete"`
}

type clusterOutputs struct {
	// Name is the cluster's name.
	Name string `json:"name"`
	// NetworkCIDR is the subnet of the cluster's network.
	NetworkCIDR netip.Prefix `json:"networkCidr"`
	// Nodes lists the servers, then the workers.
	Nodes []NodeInfo `json:"nodes"`
	// APIAddress is empty for a cluster that has none.
	APIAddress netip.Addr `json:"apiAddress"`
	// APIEndpoint is host:6443, on the API address or else on the first server.
	APIEndpoint string `json:"apiEndpoint"`
	// LoadBalancerRange is first-last, or empty.
	LoadBalancerRange string `json:"loadBalancerRange"`
	// IngressAddress is empty for a cluster that has none.
	IngressAddress netip.Addr `json:"ingressAddress"`
	// Tailnet is empty without Tailscale.
	Tailnet string `json:"tailnet"`
	// CiliumValues are the Helm release's exact values.
	CiliumValues pulumi.MapOutput `json:"ciliumValues"`
	// Kubeconfig is known once all nodes are Ready.
	Kubeconfig pulumi.StringOutput `json:"kubeconfig" secret:"true"`
	// Token is k3s's server token.
	Token pulumi.StringOutput `json:"token" secret:"true"`
	// SSHPrivateKey logs in to every node.
	SSHPrivateKey pulumi.StringOutput `json:"sshPrivateKey" secret:"true"`
	// KnownHosts pins the nodes' host keys.
	KnownHosts pulumi.StringOutput `json:"knownHosts"`
}

type guestOutputs struct {
	// Name is the guest's name.
	Name string `json:"name"`
	// Hostname is what the guest calls itself.
	Hostname string `json:"hostname"`
	// Kind is vm or lxc.
	Kind string `json:"kind"`
	// Address is that on the guest's first network.
	Address netip.Addr `json:"address"`
	// MAC is that of the guest's first network card.
	MAC string `json:"mac"`
	// Proxmox is absent for a guest on libvirt.
	Proxmox *ProxmoxInfo `json:"proxmox"`
	// SSHPrivateKey logs in to the guest. It is known once that is set up.
	SSHPrivateKey pulumi.StringOutput `json:"sshPrivateKey" secret:"true"`
	// KnownHosts pins the guest's host key.
	KnownHosts pulumi.StringOutput `json:"knownHosts"`
}

// NodeInfo describes one node.
type NodeInfo struct {
	// Name is that of the machine and of the Kubernetes Node.
	Name string `json:"name"`
	// Address is that on the cluster's network.
	Address netip.Addr `json:"address"`
	// Role is control-plane or worker.
	Role string `json:"role"`
	// Tags are those that the hypervisor shows.
	Tags []string `json:"tags"`
	// Description is what the hypervisor shows.
	Description string `json:"description"`
	// Proxmox is absent for a node on libvirt.
	Proxmox *ProxmoxInfo `json:"proxmox"`
}

// ProxmoxInfo says where Proxmox has a machine.
type ProxmoxInfo struct {
	// VMID is the machine's id.
	VMID pulumi.IntOutput `json:"vmId"`
	// Node is the Proxmox node that has it.
	Node pulumi.StringOutput `json:"node"`
	// CloudInitStorage holds its cloud-init ISO.
	CloudInitStorage string `json:"cloudInitStorage"`
}
