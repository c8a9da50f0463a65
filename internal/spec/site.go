// Package spec holds a stack's config as users write it, and reads it from Pulumi's config values.
// Values stay as they were typed; package plan gives them defaults and meaning.
// The fields' comments are also the help that editors and other languages' SDKs show.
package spec

import "github.com/k3svm/k3svm/internal/secret"

// Namespace is the Pulumi project's name, and so the prefix of every config key.
const Namespace = "site"

// Site is the whole config of a stack.
type Site struct {
	// Hypervisors are the hosts that run machines, by name.
	Hypervisors map[string]Hypervisor `json:"hypervisors"`
	// Networks are the subnets that machines attach to, by name.
	Networks map[string]Network `json:"networks"`
	// SSH is the login user of every machine.
	SSH SSH `json:"ssh"`
	// Clusters are the k3s clusters, by name.
	Clusters map[string]Cluster `json:"clusters"`
	// DefaultCluster names the cluster whose outputs also stand at the top.
	DefaultCluster string `json:"defaultCluster"`
	// Guests are the VMs and containers outside any cluster, by name.
	Guests map[string]Guest `json:"guests"`
	// DNS is the zones and records to keep on a DNS server.
	DNS DNS `json:"dns"`
	// IPAM is the address book in which to register every address.
	IPAM IPAM `json:"ipam"`
	// Ansible is the inventory file to write, and the playbooks to run.
	Ansible Ansible `json:"ansible"`
	// Protect makes `pulumi destroy` refuse. It defaults to true.
	Protect *bool `json:"protect"`
	// AllowDelete names the clusters, guests, pools, data disks and charts that an edit may remove.
	AllowDelete []string `json:"allowDelete"`
	// Timeouts limits the long waits.
	Timeouts Timeouts `json:"timeouts"`
}

// Hypervisor is a host that runs machines. It has exactly one of libvirt and proxmox.
type Hypervisor struct {
	// Libvirt says how to reach a libvirt daemon.
	Libvirt *Libvirt `json:"libvirt"`
	// Proxmox says how to reach one node of Proxmox VE.
	Proxmox *Proxmox `json:"proxmox"`
	// Storage is the libvirt pool or Proxmox storage for disks that name no other. It defaults to k3svm or local-lvm.
	Storage string `json:"storage"`
}

// Libvirt says how to reach a libvirt daemon.
type Libvirt struct {
	// URI defaults to qemu:///system.
	URI string `json:"uri"`
	// Emulation runs guests in software, for hosts without KVM.
	Emulation bool `json:"emulation"`
}

// Proxmox says how to reach one node of Proxmox VE.
type Proxmox struct {
	// Endpoint is host, host:port or a URL. It defaults to $PROXMOX_VE_ENDPOINT.
	Endpoint string `json:"endpoint"`
	// Node is the node that new machines go on.
	Node string `json:"node"`
	// Token is an API token, as user@realm!name=secret. It defaults to $PROXMOX_VE_API_TOKEN.
	Token Credential `json:"token"`
	// CAFile is the path of the CA that signed the host's certificate.
	CAFile string `json:"caFile"`
	// Fingerprint pins the host's certificate by its SHA-256.
	Fingerprint string `json:"fingerprint"`
	// Insecure accepts any certificate.
	Insecure *bool `json:"insecure"`
	// ImageStorage holds base images and cloud-init ISOs. It defaults to local.
	ImageStorage string `json:"imageStorage"`
	// Pool is the resource pool that machines join.
	Pool string `json:"pool"`
}

// Credential is a secret, or the name of the environment variable that holds it.
type Credential struct {
	// Value is the secret itself.
	Value secret.Text `json:"value"`
	// Env names the environment variable that holds the secret.
	Env string `json:"env"`
	// From stands for a secret that a program is still waiting for.
	From Later `json:"-"`
}

// Later is a secret that another resource makes. Package components has the one kind of it.
type Later interface{ IsLater() }

// IsSet reports whether the credential was given in any way.
func (c Credential) IsSet() bool { return c.Value != "" || c.Env != "" || c.From != nil }

// Network is an IPv4 subnet: an existing bridge or, without one, a NAT network that libvirt makes.
type Network struct {
	// CIDR is the subnet, such as 10.0.0.0/24.
	CIDR string `json:"cidr"`
	// Bridge is an existing bridge on the hypervisors.
	Bridge string `json:"bridge"`
	// VLAN is a VLAN tag, on Proxmox.
	VLAN *int `json:"vlan"`
	// MTU defaults to the bridge's.
	MTU *int `json:"mtu"`
	// Gateway is the router's address. On a NAT network it defaults to the first address.
	Gateway string `json:"gateway"`
	// DNS lists the DNS servers. It defaults to the gateway.
	DNS []string `json:"dns"`
	// Domain is the machines' search domain, and the zone that gets their records.
	Domain string `json:"domain"`
}

// SSH describes the login user of every machine.
type SSH struct {
	// User has sudo and no password. It defaults to k3s.
	User string `json:"user"`
	// AuthorizedKeys holds public keys, or paths of files with public keys.
	AuthorizedKeys []string `json:"authorizedKeys"`
	// PrivateKeyPath is repeated in outputs and inventories. The file is never opened.
	PrivateKeyPath string `json:"privateKeyPath"`
}

// Ansible is what a stack does for Ansible, beside its outputs.
type Ansible struct {
	// InventoryPath is a file in the project that each `pulumi up` keeps current: INI if it ends in .ini, else YAML.
	InventoryPath string `json:"inventoryPath"`
	// Playbooks are run in order once all is ready, and again when they or the hosts change.
	Playbooks []string `json:"playbooks"`
}

// Timeouts limits the long waits. Each is a duration such as 90s, and defaults to 10m.
type Timeouts struct {
	// Boot is for SSH to answer after a start.
	Boot string `json:"boot"`
	// Join is for k3s, for Helm, and for nodes to be Ready.
	Join string `json:"join"`
	// Drain is for pods and replicas to leave a node.
	Drain string `json:"drain"`
}
