package plan

import (
	"cmp"
	"fmt"
	"iter"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

// Claim says who holds some addresses, and which config value gave them.
type Claim struct {
	AddressRange
	Path   spec.Path
	Holder string
}

func (c Claim) String() string {
	if c.First == c.Last {
		return c.First.String()
	}
	return c.AddressRange.String()
}

func (r *resolver) claimAddress(path spec.Path, holder string, a netip.Addr) {
	if a.IsValid() {
		r.addresses = append(r.addresses, Claim{AddressRange{a, a}, path, holder})
	}
}

// overlaps yields each claim that shares an address with one that starts no later, after that one.
func overlaps(claims []Claim) iter.Seq2[Claim, Claim] {
	return func(yield func(Claim, Claim) bool) {
		var furthest Claim
		byStart := func(a, b Claim) int { return a.First.Compare(b.First) }
		for _, claim := range slices.SortedStableFunc(slices.Values(claims), byStart) {
			if furthest.Contains(claim.First) && !yield(furthest, claim) {
				return
			}
			if furthest.Last.Less(claim.Last) {
				furthest = claim
			}
		}
	}
}

func (r *resolver) checkAddresses() {
	// Two pools that overlap are one mistake, however many addresses they share.
	reported := map[[2]spec.Path]bool{}
	for earlier, later := range overlaps(r.addresses) {
		if pair := [2]spec.Path{earlier.Path, later.Path}; !reported[pair] {
			reported[pair] = true
			r.Add(later.Path, fmt.Sprintf("%s, for %s, collides with %s, for %s (%s).", later, later.Holder, earlier, earlier.Holder, earlier.Path),
				"Move one of them to addresses that nothing else has.")
		}
	}
}

// claimName reports whether the machine's name is still free in the stack.
func (r *resolver) claimName(path spec.Path, name string) bool {
	if other, taken := r.names[name]; taken {
		r.Add(path, fmt.Sprintf("the name %s is also given by %s.", name, other), "Rename one of them: a pool takes a namePrefix.")
		return false
	}
	r.names[name] = path
	return true
}

func (r *resolver) claimMAC(path spec.Path, mac string) {
	if other, taken := r.macs[mac]; taken {
		r.Add(path, fmt.Sprintf("%s is also given by %s.", mac, other), "Give each network card its own.")
	}
	r.macs[mac] = path
}

// vmIDClaim is a VM id that the config gives to a node. An absent node keeps its id reserved.
type vmIDClaim struct {
	id         int
	path       spec.Path
	machine    string
	hypervisor string
	absent     bool
}

// checkVMIDs finds duplicates behind one endpoint, and notes which ids are declared.
// Hosts with different endpoints may still be one Proxmox cluster; that is for the preflight to find.
func (r *resolver) checkVMIDs() {
	type scopedID struct {
		endpoint string
		id       int
	}
	holders := map[scopedID]vmIDClaim{}
	var declared []IDRange
	slices.SortStableFunc(r.vmIDs, func(a, b vmIDClaim) int { return cmp.Compare(a.id, b.id) })
	for _, claim := range r.vmIDs {
		if last := len(declared) - 1; last >= 0 && claim.id <= declared[last].Last+1 {
			declared[last].Last = claim.id
		} else {
			declared = append(declared, IDRange{claim.id, claim.id})
		}
		if claim.absent {
			continue
		}
		key := scopedID{r.plan.Hypervisors[claim.hypervisor].Proxmox.Endpoint, claim.id}
		if other, taken := holders[key]; taken {
			r.Add(claim.path, fmt.Sprintf("VM id %d, for %s, is also given to %s (%s).", claim.id, claim.machine, other.machine, other.path),
				"Move one of them to ids that nothing else has.")
		}
		holders[key] = claim
	}
	r.plan.DeclaredIDs = declared
}

// Claims lists the addresses that the plan's machines and clusters hold.
func (p Plan) Claims() []Claim {
	var claims []Claim
	for _, cluster := range p.ClusterList() {
		for _, node := range cluster.NodeList() {
			for _, nic := range node.NICs {
				claims = append(claims, Claim{AddressRange{nic.Address, nic.Address}, node.Path(), node.Name})
			}
		}
		claims = append(claims, cluster.claims()...)
	}
	for _, guest := range Sorted(p.Guests) {
		for _, nic := range guest.NICs {
			claims = append(claims, Claim{AddressRange{nic.Address, nic.Address}, guest.Path(), guest.Name})
		}
	}
	return claims
}

func (c Cluster) claims() []Claim {
	claims := []Claim{
		{AddressRange{c.APIAddress, c.APIAddress}, c.Path().Key("apiAddress"), "the API of " + c.Name},
		{AddressRange{c.IngressAddress, c.IngressAddress}, c.Path().Key("ingressAddress"), "the ingress of " + c.Name},
		{c.LoadBalancerRange, c.Path().Key("loadBalancerRange"), "the load balancers of " + c.Name},
	}
	return slices.DeleteFunc(claims, func(claim Claim) bool { return !claim.IsValid() })
}
