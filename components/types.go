// Package components is k3svm's Go API: Pulumi components that build k3s clusters and other guests on libvirt and Proxmox.
//
// Their arguments are the blocks of a stack file, with the same defaults and the same validation.
package components

import (
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// The blocks of a stack file. docs/config.md describes every field.
type (
	// SiteArgs is the whole of a stack's config.
	SiteArgs = spec.Site
	// Hypervisor is a block of site:hypervisors.
	Hypervisor = spec.Hypervisor
	// Libvirt is a hypervisor's libvirt block.
	Libvirt = spec.Libvirt
	// Proxmox is a hypervisor's proxmox block.
	Proxmox = spec.Proxmox
	// Credential is a secret, or the environment variable that holds it.
	Credential = spec.Credential
	// Secret is text that is stored as a Pulumi secret.
	Secret = secret.Text
	// Network is a block of site:networks.
	Network = spec.Network
	// SSH is site:ssh.
	SSH = spec.SSH
	// Timeouts is site:timeouts.
	Timeouts = spec.Timeouts
	// Cluster is a block of site:clusters.
	Cluster = spec.Cluster
	// K3s is a cluster's k3s block.
	K3s = spec.K3s
	// Snapshots is a cluster's k3s.snapshots block.
	Snapshots = spec.Snapshots
	// S3 is a cluster's k3s.snapshots.s3 block.
	S3 = spec.S3
	// Cilium is a cluster's cilium block.
	Cilium = spec.Cilium
	// GatewayAPI is a cluster's cilium.gatewayApi block.
	GatewayAPI = spec.GatewayAPI
	// Release is the version, mirror and values of an add-on's chart.
	Release = spec.Release
	// Registry is a block of a cluster's k3s.registries.
	Registry = spec.Registry
	// Longhorn is a cluster's longhorn block.
	Longhorn = spec.Longhorn
	// GitOps is a cluster's gitops block.
	GitOps = spec.GitOps
	// Repository is what a gitops block syncs.
	Repository = spec.Repository
	// Tailscale is a cluster's tailscale block.
	Tailscale = spec.Tailscale
	// Chart is a block of a cluster's charts.
	Chart = spec.Chart
	// Steps is the packages and commands of a cluster, a pool, a node or a guest.
	Steps = spec.Steps
	// Command is an item of commands.
	Command = spec.Command
	// Scheduling is the labels and taints of a pool or a node.
	Scheduling = spec.Scheduling
	// GuestConfig is a block of site:guests.
	GuestConfig = spec.Guest
	// GuestImage is a guest's image block.
	GuestImage = spec.GuestImage
	// NIC is a guest's address and MAC on one network.
	NIC = spec.NIC
	// Container is the settings that only kind lxc has.
	Container = spec.Container
	// Ansible is site:ansible.
	Ansible = spec.Ansible
	// Image is a cluster's image block.
	Image = spec.Image
	// Pool is a cluster's servers, or one block of its workers.
	Pool = spec.Pool
	// Addressing is a pool's firstAddress or addresses.
	Addressing = spec.Addressing
	// Machine is the settings that pools, nodes and guests share.
	Machine = spec.Machine
	// Node is a block of a pool's nodes.
	Node = spec.Node
	// Disk is a block of a pool's disks.
	Disk = spec.Disk
	// Hardware is a pool's hardware block.
	Hardware = spec.Hardware
)
