package plan

import (
	"fmt"
	"net/netip"

	"github.com/k3svm/k3svm/internal/spec"
)

var parseBridge = matching(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,14}$`, "the name of a bridge", "Write it as `ip link` shows it on the host, such as vmbr0.")

func (r *resolver) resolveNetworks() {
	r.plan.Networks = map[string]Network{}
	for name, given := range Sorted(r.site.Networks) {
		r.plan.Networks[name] = r.resolveNetwork(name, given)
	}
	r.checkSubnetsApart()
}

func (r *resolver) resolveNetwork(name string, given spec.Network) Network {
	n := Network{Name: name, Bridge: given.Bridge}
	path := n.Path()
	require(r, path, name, "lan", parseName)
	parse(r, path.Key("bridge"), given.Bridge, parseBridge)
	n.CIDR = require(r, path.Key("cidr"), given.CIDR, "10.73.0.0/24", parseCIDR)
	n.VLAN = r.between(path.Key("vlan"), given.VLAN, 1, 4094, 0)
	n.MTU = r.between(path.Key("mtu"), given.MTU, 1280, 65520, 0)
	n.Domain = parse(r, path.Key("domain"), given.Domain, parseDomain)
	n.Gateway = parse(r, path.Key("gateway"), given.Gateway, hostOn(n))
	if n.IsNAT() && given.Gateway == "" && n.CIDR.IsValid() {
		n.Gateway = hosts(n.CIDR).First
	}
	if n.IsNAT() && n.VLAN != 0 {
		r.Add(path.Key("vlan"), fmt.Sprintf("VLAN %d needs a bridge, and this is a NAT network.", n.VLAN), "Set bridge, or remove vlan.")
	}
	r.claimAddress(path.Key("gateway"), "the gateway", n.Gateway)
	for i, server := range given.DNS {
		n.DNS = append(n.DNS, require(r, path.Key("dns").Index(i), server, "9.9.9.9", parseIPv4))
	}
	if len(n.DNS) == 0 && n.Gateway.IsValid() {
		n.DNS = []netip.Addr{n.Gateway}
	}
	return n
}

func (r *resolver) checkSubnetsApart() {
	var claims []Claim
	for _, n := range Sorted(r.plan.Networks) {
		if n.CIDR.IsValid() {
			claims = append(claims, Claim{AddressRange{n.CIDR.Addr(), lastAddress(n.CIDR)}, n.Path().Key("cidr"), n.Name})
		}
	}
	for earlier, later := range overlaps(claims) {
		r.Add(later.Path, fmt.Sprintf("%s overlaps network %s, %s.", r.plan.Networks[later.Holder].CIDR, earlier.Holder, r.plan.Networks[earlier.Holder].CIDR),
			"Give each network a subnet of its own, or use one network for both.")
	}
}

// attach checks that a hypervisor can put a machine on a network, and makes it the host of a NAT network.
func (r *resolver) attach(networkName, hypervisorName string) {
	n, known := r.plan.Networks[networkName]
	h := r.plan.Hypervisors[hypervisorName]
	switch {
	case !known || h.Name == "":
	case n.IsNAT() && h.Proxmox != nil:
		r.Add(n.Path().Key("bridge"), fmt.Sprintf("hypervisor %s is Proxmox, which makes no NAT network.", h.Name), "Name an existing bridge, such as vmbr0.")
	case n.IsNAT() && n.Hypervisor != "" && n.Hypervisor != h.Name:
		r.Add(n.Path(), fmt.Sprintf("a NAT network exists on one host, and machines on both %s and %s use this one.", n.Hypervisor, h.Name),
			"Name a bridge that reaches the same LAN on both.")
	case n.IsNAT():
		n.Hypervisor = h.Name
		r.plan.Networks[networkName] = n
	case n.VLAN != 0 && h.Libvirt != nil:
		r.Add(n.Path().Key("vlan"), fmt.Sprintf("hypervisor %s is libvirt, where k3svm doesn't tag VLAN %d.", h.Name, n.VLAN),
			"Make a bridge on the host's VLAN interface, name that bridge, and remove vlan.")
	}
}

// requireGateway refuses a network that can't carry the default route of its user.
func (r *resolver) requireGateway(name, user string) {
	if network := r.plan.Networks[name]; !network.IsNAT() && r.site.Networks[name].Gateway == "" {
		r.Add(network.Path().Key("gateway"), user+" has its default route on this network, which has no gateway.", "Set it to the router's address.")
	}
}
