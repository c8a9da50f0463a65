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
