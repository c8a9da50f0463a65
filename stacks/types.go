package stacks

import (
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

// Outputs are a stack's outputs. Those of the only or default cluster also stand at the top.
type Outputs struct {
	*ClusterOutputs
	// Clusters has each cluster's outputs, by name.
	Clusters map[string]ClusterOutputs `json:"clusters"`
	// Guests has each guest's outputs, by name.
	Guests map[string]GuestOutputs `json:"guests"`
	// AnsibleInventory lists the whole stack, as INI.
	AnsibleInventory string `json:"ansible_inventory"`
	// AnsibleInventoryYAML lists the whole stack, as YAML.
	AnsibleInventoryYAML string `json:"ansible_inventory_yaml"`
	// KnownHosts pins the host keys of the whole stack.
	KnownHosts pulumi.StringOutput `json:"known_hosts"`
	// SSHPrivateKey logs in to every machine.
	SSHPrivateKey pulumi.StringOutput `json:"ssh_private_key" secret:"true"`
	// SSHPrivateKeyPath repeats ssh.privateKeyPath.
	SSHPrivateKeyPath string `json:"ssh_private_key_path"`
}

// ClusterOutputs describes one cluster of a stack.
type ClusterOutputs struct {
	// ClusterName is the cluster's name.
	ClusterName string `json:"cluster_name"`
	// NetworkCIDR is the subnet of the cluster's network.
	NetworkCIDR netip.Prefix `json:"network_cidr"`
	// Tailnet is empty without Tailscale.
	Tailnet string `json:"tailscale_tailnet"`
	// NodeNames lists the servers, then the workers.
	NodeNames []string `json:"node_names"`
	// NodeIPs lists their addresses, in the same order.
	NodeIPs []netip.Addr `json:"node_ips"`
	// Nodes has each node's address, by name.
	Nodes map[string]netip.Addr `json:"nodes"`
	// ServerNames lists the servers.
	ServerNames []string `json:"control_plane_names"`
	// ServerIPs lists the servers' addresses.
	ServerIPs []netip.Addr `json:"control_plane_ips"`
	// ServerPrivateIPs lists the servers' addresses on the cluster's network.
	ServerPrivateIPs []netip.Addr `json:"control_plane_private_ips"`
	// WorkerNames lists the workers.
	WorkerNames []string `json:"worker_names"`
	// WorkerIPs lists the workers' addresses.
	WorkerIPs []netip.Addr `json:"worker_ips"`
	// WorkerPrivateIPs lists the workers' addresses on the cluster's network.
	WorkerPrivateIPs []netip.Addr `json:"worker_private_ips"`
	// PrimaryNodeIP is the first server's address.
	PrimaryNodeIP netip.Addr `json:"primary_node_ip"`
	// PrimaryServerIP is the first server's address.
	PrimaryServerIP netip.Addr `json:"primary_control_plane_ip"`
	// APIAddress is apiAddress, or empty.
	APIAddress netip.Addr `json:"kube_api_lb_ip"`
	// IngressAddress is ingressAddress, or empty.
	IngressAddress netip.Addr `json:"ingress_ip"`
	// APIEndpoint is host:6443, on apiAddress or else on the first server.
	APIEndpoint string `json:"k3s_api_endpoint"`
	// LoadBalancerRange is first-last, or empty.
	LoadBalancerRange string `json:"cilium_l2_vip_range"`
	// CiliumValues are the Helm release's exact values.
	CiliumValues pulumi.MapOutput `json:"cilium_values"`
	// Kubeconfig is known once all nodes are Ready.
	Kubeconfig pulumi.StringOutput `json:"kubeconfig" secret:"true"`
	// KubeconfigCommand is a line that writes the kubeconfig to a file.
	KubeconfigCommand string `json:"kubeconfig_command"`
	// Token is k3s's server token.
	Token pulumi.StringOutput `json:"cluster_token" secret:"true"`
	// KnownHosts pins the nodes' host keys.
	KnownHosts pulumi.StringOutput `json:"known_hosts"`
	// SSHPrivateKey logs in to every node.
	SSHPrivateKey pulumi.StringOutput `json:"ssh_private_key" secret:"true"`
	// SSHPrivateKeyPath repeats ssh.privateKeyPath.
	SSHPrivateKeyPath string `json:"ssh_private_key_path"`
	// ProxmoxVMs has each node that is on Proxmox, by name.
	ProxmoxVMs map[string]ProxmoxVM `json:"proxmox_target_vms"`
}

// ProxmoxPlace says where Proxmox has a machine.
type ProxmoxPlace struct {
	// VMID is the machine's id.
	VMID pulumi.IntOutput `json:"vm_id"`
	// Node is the Proxmox node that has it.
	Node pulumi.StringOutput `json:"node_name"`
}

// ProxmoxVM describes a cluster's node on Proxmox.
type ProxmoxVM struct {
	ProxmoxPlace
	// Name is the VM's name.
	Name string `json:"name"`
	// Role is control-plane or worker.
	Role string `json:"role"`
	// CloudInitStorage holds the VM's cloud-init ISO.
	CloudInitStorage string `json:"cloud_init_storage"`
	// Tags are those that Proxmox shows.
	Tags []string `json:"tags"`
	// Description is what Proxmox shows.
	Description string `json:"description"`
}

// GuestOutputs describes one guest of a stack.
type GuestOutputs struct {
	*ProxmoxPlace
	// Kind is vm or lxc.
	Kind string `json:"kind"`
	// Hostname is what the guest calls itself.
	Hostname string `json:"hostname"`
	// IP is the address on the guest's first network.
	IP netip.Addr `json:"ip"`
	// MAC is that of the guest's first network card.
	MAC string `json:"mac"`
}
