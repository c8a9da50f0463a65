// Package spec holds a stack's config as users write it, and reads it from Pulumi's config values.
// Values stay as they were typed; package plan gives them defaults and meaning.
package spec

import "github.com/k3svm/k3svm/internal/secret"

// Namespace is the Pulumi project's name, and so the prefix of every config key.
const Namespace = "site"

// Site is the whole config of a stack.
type Site struct {
	Hypervisors map[string]Hypervisor `json:"hypervisors"`
	Networks    map[string]Network    `json:"networks"`
	SSH         SSH                   `json:"ssh"`
	Clusters    map[string]Cluster    `json:"clusters"`
	// DefaultCluster names the cluster whose outputs also stand at the top.
	DefaultCluster string `json:"defaultCluster"`
	// Protect makes `pulumi destroy` refuse. It defaults to true.
	Protect *bool `json:"protect"`
	// AllowDelete names the clusters, pools and data disks that an edit may remove.
	AllowDelete []string `json:"allowDelete"`
	Timeouts    Timeouts `json:"timeouts"`
}

// Hypervisor is a host that runs machines. Exactly one of Libvirt and Proxmox is set.
type Hypervisor struct {
	Libvirt *Libvirt `json:"libvirt"`
	Proxmox *Proxmox `json:"proxmox"`
	// Storage is the libvirt pool or Proxmox storage for disks that name no other.
	Storage string `json:"storage"`
}

// Libvirt says how to reach a libvirt daemon.
type Libvirt struct {
	URI string `json:"uri"`
	// Emulation runs guests in software, for hosts without KVM.
	Emulation bool `json:"emulation"`
}

// Proxmox says how to reach one node of Proxmox VE.
type Proxmox struct {
	Endpoint string     `json:"endpoint"`
	Node     string     `json:"node"`
	Token    Credential `json:"token"`
	// CAFile, Fingerprint and Insecure are three ways to accept a self-signed certificate.
	CAFile      string `json:"caFile"`
	Fingerprint string `json:"fingerprint"`
	Insecure    *bool  `json:"insecure"`
	// ImageStorage holds base images and cloud-init ISOs.
	ImageStorage string `json:"imageStorage"`
	// Pool is the resource pool that machines join.
	Pool string `json:"pool"`
}

// Credential is a secret, or the name of the environment variable that holds it.
type Credential struct {
	Value secret.Text `json:"value"`
	Env   string      `json:"env"`
}

// Network is an IPv4 subnet: an existing bridge or, without Bridge, a NAT network that libvirt makes.
type Network struct {
	CIDR    string   `json:"cidr"`
	Bridge  string   `json:"bridge"`
	VLAN    *int     `json:"vlan"`
	MTU     *int     `json:"mtu"`
	Gateway string   `json:"gateway"`
	DNS     []string `json:"dns"`
	// Domain is the machines' DNS search domain.
	Domain string `json:"domain"`
}

// SSH describes the login user of every machine.
type SSH struct {
	User string `json:"user"`
	// AuthorizedKeys holds public keys, or paths of files with public keys.
	AuthorizedKeys []string `json:"authorizedKeys"`
	// PrivateKeyPath is repeated in outputs and inventories. The file is never opened.
	PrivateKeyPath string `json:"privateKeyPath"`
}

// Timeouts limits the long waits. Each is a duration such as 90s or 10m.
type Timeouts struct {
	Boot  string `json:"boot"`
	Join  string `json:"join"`
	Drain string `json:"drain"`
}
