package plan

import (
	"net/netip"

	"github.com/k3svm/k3svm/internal/spec"
)

// The kinds of guest.
const (
	VM  = "vm"
	LXC = "lxc"
)

// Guest is a machine outside any cluster.
type Guest struct {
	Machine
	Image Image `json:"image"`
	// DNS replaces the servers of the guest's first network.
	DNS             []netip.Addr `json:"dns"`
	UpgradePackages bool         `json:"upgradePackages"`
	Stopped         bool         `json:"stopped"`
	// OnlyDisks is as a Node's.
	OnlyDisks bool `json:"-"`
}

// Path locates the guest in the config.
func (g Guest) Path() spec.Path { return spec.Root("guests").Key(g.Name) }

// Kind is VM or LXC.
func (g Guest) Kind() string {
	if g.Container != nil {
		return LXC
	}
	return VM
}

// Node shows the guest to all that treats machines alike: drivers, the preflight and the change rules.
func (g Guest) Node() Node { return Node{Machine: g.Machine, Role: GuestRole, OnlyDisks: g.OnlyDisks} }

// Machines returns the nodes, and then the guests as nodes of no cluster.
func (p Plan) Machines() []Node {
	machines := p.Nodes()
	for _, guest := range Sorted(p.Guests) {
		machines = append(machines, guest.Node())
	}
	return machines
}

// MachinesByName returns the nodes and guests.
func (p Plan) MachinesByName() map[string]Node {
	machines := map[string]Node{}
	for _, machine := range p.Machines() {
		machines[machine.Name] = machine
	}
	return machines
}

// ImageOf returns what a node or guest starts from, and the config block that says so.
func (p Plan) ImageOf(n Node) (Image, spec.Path) {
	if n.Role == GuestRole {
		return p.Guests[n.Name].Image, n.Path().Key("image")
	}
	return p.Clusters[n.Cluster].Image, p.Clusters[n.Cluster].Path().Key("image")
}

// NetworksOf returns the networks of a node or guest, as that machine is to see them.
func (p Plan) NetworksOf(n Node) map[string]Network {
	networks := map[string]Network{}
	for i, nic := range n.NICs {
		network := p.Networks[nic.Network]
		if own := p.Guests[n.Name].DNS; i == 0 && len(own) > 0 {
			network.DNS = own
		}
		// An installed system has its own settings for these.
		if p.Guests[n.Name].Image.IsInstaller() && !network.IsNAT() {
			network.DNS, network.Domain, network.Gateway = nil, "", netip.Addr{}
		}
		networks[nic.Network] = network
	}
	return networks
}
