package plan

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

// mostReserved limits a load-balancer range, since IPAM takes one call for each address.
const mostReserved = 1024

// IPAM is the address book in which a stack registers its addresses.
type IPAM struct {
	// PHPIPAM is nil while nothing is registered.
	PHPIPAM *PHPIPAM `json:"phpipam"`
	// Subnets are those that only IPAM knows, by name.
	Subnets map[string]Subnet `json:"subnets"`
}

// PHPIPAM is an IPAM server. It has either Token, or Username and Password.
type PHPIPAM struct {
	Service
	App      string          `json:"app"`
	Token    spec.Credential `json:"token"`
	Username string          `json:"username"`
	Password spec.Credential `json:"password"`
	Section  string          `json:"section"`
}

// Path locates the server in the config.
func (PHPIPAM) Path() spec.Path { return spec.Root("ipam").Key("phpipam") }

// Subnet is a subnet as IPAM lists it.
type Subnet struct {
	CIDR        netip.Prefix `json:"cidr"`
	Description string       `json:"description"`
}

// Reservation is one address, or a load-balancer range, as IPAM lists it.
type Reservation struct {
	AddressRange
	Subnet      netip.Prefix `json:"subnet"`
	Hostname    string       `json:"hostname"`
	Description string       `json:"description"`
	// Holder is a machine's name, or "cluster " and a cluster's.
	Holder string    `json:"-"`
	Path   spec.Path `json:"-"`
}

func (r Reservation) String() string { return Claim{AddressRange: r.AddressRange}.String() }

// Addresses ranges over the reservation's addresses.
func (r Reservation) Addresses() iter.Seq[netip.Addr] {
	return func(yield func(netip.Addr) bool) {
		for a := r.First; r.Contains(a) && yield(a); {
			a = a.Next()
		}
	}
}

var (
	parseIPAMApp         = matching(`^[A-Za-z0-9_-]{1,32}$`, "the id of an API app", "Write it as phpIPAM lists it under Administration, API.")
	parseIPAMDescription = matching(`^[^<\x00-\x1f]{1,200}$`, "a description that phpIPAM keeps as it is", "Write one line of up to 200 characters, without a <: phpIPAM drops what looks like HTML.")
)

func (r *resolver) resolveIPAM() {
	r.resolveIPAMSubnets()
	given := r.site.IPAM.PHPIPAM
	if given == nil {
		return
	}
	at := PHPIPAM{}.Path()
	r.plan.IPAM.PHPIPAM = &PHPIPAM{
		Service: r.resolveService(at, given.Service, "https://ipam.example.net/api"),
		App:     require(r, at.Key("app"), given.App, "pulumi", parseIPAMApp),
		Token:   given.Token, Username: given.Username, Password: given.Password, Section: given.Section,
	}
	switch logsIn := given.Username != "" || given.Password.IsSet(); {
	case logsIn == given.Token.IsSet():
		r.Add(at, "phpIPAM takes exactly one of an app code and a user's login.", "Set token, or else username and password.")
	case logsIn:
		require(r, at.Key("username"), given.Username, "pulumi", matching(`^[^:]+$`, "a username that can log in", "Choose a user without a colon in the name."))
		r.requireServiceSecret(at.Key("password"), given.Password)
	default:
		r.requireServiceSecret(at.Key("token"), given.Token)
	}
	for _, c := range r.plan.ClusterList() {
		if lb := c.LoadBalancerRange; lb.IsValid() && toNumber(lb.Last)-toNumber(lb.First) >= mostReserved {
			r.Add(c.Path().Key("loadBalancerRange"), fmt.Sprintf("%s has more than the %d addresses that one range can register in IPAM.", lb, mostReserved), "Choose a smaller range.")
		}
	}
}

func ipamSubnetPath(name string) spec.Path { return spec.Root("ipam").Key("subnets", name) }

func (r *resolver) resolveIPAMSubnets() {
	declared := map[netip.Prefix]spec.Path{}
	for _, network := range r.plan.Networks {
		declared[network.CIDR] = network.Path()
	}
	r.plan.IPAM.Subnets = map[string]Subnet{}
	for name, given := range Sorted(r.site.IPAM.Subnets) {
		at := ipamSubnetPath(name)
		require(r, at, name, "vpn", parseName)
		cidr := require(r, at.Key("cidr"), given.CIDR, "10.8.0.0/24", parseCIDR)
		if other, taken := declared[cidr]; taken && cidr.IsValid() {
			r.Add(at.Key("cidr"), fmt.Sprintf("%s is also declared by %s.", cidr, other), "Remove this one. A network's subnet is in IPAM without being named here.")
		}
		declared[cidr] = at
		parse(r, at.Key("description"), given.Description, parseIPAMDescription)
		r.plan.IPAM.Subnets[name] = Subnet{cidr, cmp.Or(given.Description, name)}
	}
}

// PlacedSubnet is a subnet, and the config value that gave it.
type PlacedSubnet struct {
	Subnet
	Path spec.Path
}

// IPAMSubnets lists the declared subnets and those of networks with a reservation, each after any that holds it.
func (p Plan) IPAMSubnets() (subnets []PlacedSubnet) {
	for name, subnet := range p.IPAM.Subnets {
		subnets = append(subnets, PlacedSubnet{subnet, ipamSubnetPath(name).Key("cidr")})
	}
	reservations := p.Reservations()
	for _, n := range p.Networks {
		if slices.ContainsFunc(reservations, func(r Reservation) bool { return r.Subnet == n.CIDR }) {
			subnets = append(subnets, PlacedSubnet{Subnet{n.CIDR, n.Name}, n.Path().Key("cidr")})
		}
	}
	slices.SortFunc(subnets, func(a, b PlacedSubnet) int {
		return cmp.Or(a.CIDR.Addr().Compare(b.CIDR.Addr()), cmp.Compare(a.CIDR.Bits(), b.CIDR.Bits()))
	})
	return subnets
}

// Reservations lists every address that the plan holds, as IPAM is to show it.
func (p Plan) Reservations() (all []Reservation) {
	names := map[netip.Addr]string{}
	for _, h := range p.dnsHosts() {
		names[h.address] = cmp.Or(names[h.address], h.name)
	}
	add := func(claim Claim, network, holder, hostname string) {
		if claim.IsValid() {
			all = append(all, Reservation{claim.AddressRange, p.Networks[network].CIDR, cmp.Or(names[claim.First], hostname), claim.Holder, holder, claim.Path})
		}
	}
	addMachine := func(m Machine, at spec.Path) {
		for _, nic := range m.NICs {
			add(Claim{AddressRange{nic.Address, nic.Address}, at, m.Name}, nic.Network, m.Name, m.Hostname())
		}
	}
	for _, c := range p.ClusterList() {
		for _, node := range c.NodeList() {
			addMachine(node.Machine, node.Path())
		}
		for _, claim := range c.claims() {
			add(claim, c.Network, "cluster "+c.Name, c.Name)
		}
	}
	for _, guest := range Sorted(p.Guests) {
		addMachine(guest.Machine, guest.Path())
	}
	return all
}
