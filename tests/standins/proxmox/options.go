// Package proxmox simulates the guests' side of the Proxmox VE API, strictly: privileges, parameter
// checks, tasks, locks, pending changes, volume ownership and normalised values.
//
// It models the part of the API that making VMs and containers takes. A route or parameter outside that part is
// refused as an unknown one is, so where the simulator differs from Proxmox it is the stricter.
package proxmox

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"time"
)

// Version is a release of Proxmox VE.
type Version string

// The releases that can be simulated.
const (
	V8 Version = "8.4"
	V9 Version = "9.2"
)

// Sizes, in bytes.
const (
	KiB int64 = 1 << (10 * (iota + 1))
	MiB
	GiB
	TiB
)

// Options describe one cluster. The zero value is a fresh 9.2 host named "pve", with the
// storages "local" and "local-lvm", the bridge "vmbr0" and a token that may do all that a token can.
type Options struct {
	Version Version
	// Address is where to listen. It defaults to a free port on loopback.
	Address string
	// Certificate defaults to a self-signed one that is valid for Address.
	Certificate *tls.Certificate
	// RootCAs are trusted by download-url. They default to the system's.
	RootCAs *x509.CertPool

	// Nodes form one cluster. The first is the one that answers.
	Nodes    []Node
	Storages []Storage
	Pools    []string
	Tokens   []Token
	// VMs exist from the start: templates, and other people's guests.
	VMs []ExistingVM
	// Appliances are the container templates that are on offer for download, by file name.
	Appliances []string

	// Booter runs the guests of started VMs and containers. By default they do nothing.
	Booter Booter
	Timing Timing
}

// Node is a host.
type Node struct {
	Name string
	// CPUs defaults to 32 and Memory, in bytes, to 256GiB.
	CPUs   int
	Memory int64
	// Bridges defaults to vmbr0.
	Bridges []Bridge
}

// Bridge is a Linux bridge of a host.
type Bridge struct {
	Name      string
	VLANAware bool
	// MTU defaults to 1500.
	MTU int
}

// Storage is an entry of storage.cfg.
type Storage struct {
	Name string
	// Type is dir, nfs, cifs, lvm, lvmthin, zfspool or rbd. Only lvm is thick.
	Type string
	// Content lists what it may hold: images, rootdir, iso, import, vztmpl and so on.
	Content []string
	// Shared means one set of volumes for all nodes, and not one each.
	Shared bool
	// Size defaults to 2TiB. Used is what others have taken of it.
	Size, Used int64
	// Nodes limits it to those nodes.
	Nodes []string
}

// Token is an API token.
type Token struct {
	// ID is user@realm!name.
	ID, Secret string
	ACL        []Grant
	// UserACL, where given, is its user's, and the token holds only what both hold.
	UserACL []Grant
}

// String is the token as clients are given it.
func (t Token) String() string { return t.ID + "=" + t.Secret }

// Grant is an ACL entry. As in Proxmox, a grant on a deeper path replaces what is inherited there.
type Grant struct {
	Path        string
	Privileges  []string
	NoPropagate bool
}

// ExistingVM is a guest that someone else made.
type ExistingVM struct {
	ID int
	// Node defaults to the first.
	Node string
	Pool string
	// Config is written as for a create call by root: "scsi0": "local-lvm:32". The first disk holds a system.
	Config   map[string]string
	Template bool
	// Container makes it one, whose Config has such as "hostname" and "rootfs": "local-lvm:8". It needs no template.
	Container bool
	// Running VMs of others run no guest.
	Running bool
}

// CloudTemplate is a template as the usual guides make it: a 32GiB disk and Proxmox's own cloud-init drive.
func CloudTemplate(id int, name, storage string) ExistingVM {
	return ExistingVM{ID: id, Template: true, Config: map[string]string{
		"name": name, "memory": "2048", "ostype": "l26", "scsihw": "virtio-scsi-pci",
		"scsi0": storage + ":32", "ide2": storage + ":cloudinit", "boot": "order=scsi0",
		"net0": "virtio,bridge=vmbr0", "serial0": "socket", "vga": "serial0",
		"ciuser": "debian", "ipconfig0": "ip=dhcp", "tags": "template",
	}}
}

// Timing says how long things take.
type Timing struct {
	// Task is the least that a task runs for: 30ms by default.
	Task time.Duration
	// Allocation is how long making a volume holds its storage's lock: 20ms by default.
	Allocation time.Duration
	// LockWait is how long a lock is waited for: 10s by default.
	LockWait time.Duration
	// Refusal is the pause before a 401: 3s by default.
	Refusal time.Duration
	// Statistics is how long /cluster/resources shows a new VM with no name and an unknown
	// status, as it does until pvestatd's next round: 3s by default.
	Statistics time.Duration
}

func (o *Options) setDefaults() {
	o.Version = cmp.Or(o.Version, V9)
	o.Address = cmp.Or(o.Address, "127.0.0.1:0")
	if o.Nodes == nil {
		o.Nodes = []Node{{Name: "pve"}}
	}
	if o.Storages == nil {
		o.Storages = []Storage{
			{Name: "local", Type: "dir", Content: []string{"iso", "vztmpl", "backup", "import"}},
			{Name: "local-lvm", Type: "lvmthin", Content: []string{"images", "rootdir"}},
		}
	}
	if o.Tokens == nil {
		o.Tokens = []Token{{
			ID: "root@pam!lab", Secret: "6c61622d-0000-4000-8000-73656372e700",
			ACL: []Grant{{Path: "/", Privileges: Privileges(o.Version)}},
		}}
	}
	if o.Booter == nil {
		o.Booter = Light(nil)
	}
	o.Timing.Task = cmp.Or(o.Timing.Task, 30*time.Millisecond)
	o.Timing.Allocation = cmp.Or(o.Timing.Allocation, 20*time.Millisecond)
	o.Timing.LockWait = cmp.Or(o.Timing.LockWait, 10*time.Second)
	o.Timing.Refusal = cmp.Or(o.Timing.Refusal, 3*time.Second)
	o.Timing.Statistics = cmp.Or(o.Timing.Statistics, 3*time.Second)
}
