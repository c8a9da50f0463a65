package plan

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/k3svm/k3svm/internal/spec"
)

// dnsHost is a name that the stack gives to an address by itself.
type dnsHost struct {
	name    string
	address netip.Addr
	path    spec.Path
	holder  string
	// reversible are the addresses that may point back at the name.
	reversible []netip.Addr
}

// APIName is the cluster's name for its API, or "" if it has no domain.
func (c Cluster) APIName() string { return inDomain("api."+c.Name, c.Domain) }

func inDomain(name, domain string) string {
	if domain == "" {
		return ""
	}
	return name + "." + domain
}

// hostsOf names a machine on each of its networks. domain takes the place of the first network's.
func (p Plan) hostsOf(m Machine, at spec.Path, domain string) (hosts []dnsHost) {
	var addresses []netip.Addr
	for _, nic := range m.NICs {
		addresses = append(addresses, nic.Address)
	}
	for i, nic := range m.NICs {
		if i > 0 || domain == "" {
			domain = p.Networks[nic.Network].Domain
		}
		hosts = append(hosts, dnsHost{inDomain(m.Hostname(), domain), nic.Address, at, m.Name, addresses})
	}
	return hosts
}

func (p Plan) dnsHosts() (hosts []dnsHost) {
	for _, c := range p.ClusterList() {
		for _, node := range c.NodeList() {
			hosts = append(hosts, p.hostsOf(node.Machine, node.Path(), c.Domain)...)
		}
		// In a plan with problems, a cluster may have no server.
		if servers := c.WithRole(Server); len(servers) > 0 && len(servers[0].NICs) > 0 {
			hosts = append(hosts, dnsHost{c.APIName(), c.APIHost(), c.Path(), "the API of " + c.Name, []netip.Addr{c.APIAddress}})
		}
		hosts = append(hosts, dnsHost{inDomain("*.apps."+c.Name, c.Domain), c.IngressAddress, c.Path(), "the ingress of " + c.Name, nil})
	}
	for _, guest := range Sorted(p.Guests) {
		hosts = append(hosts, p.hostsOf(guest.Machine, guest.Path(), "")...)
	}
	return slices.DeleteFunc(hosts, func(h dnsHost) bool { return h.name == "" || !h.address.IsValid() })
}

// automaticRecords gives each host an A record, unless a manual record has its name. An address of the host
// gets a PTR to a name of the host that leads to it.
func (r *resolver) automaticRecords(manual []Record) (records []Record) {
	replaced := map[string][]Record{}
	for _, record := range manual {
		replaced[record.Name] = append(replaced[record.Name], record)
	}
	named, reversed := map[string]dnsHost{}, map[netip.Addr]bool{}
	reverse := func(h dnsHost, address netip.Addr) {
		if slices.Contains(h.reversible, address) && !reversed[address] {
			a := address.As4()
			reversed[address] = true
			records = append(records, Record{Name: fmt.Sprintf("%d.%d.%d.%d.%s", a[3], a[2], a[1], a[0], ReverseDomain), Type: RecordPTR, Value: h.name})
		}
	}
	hosts := r.plan.dnsHosts()
	for _, h := range hosts {
		switch other, taken := named[h.name]; {
		case len(replaced[h.name]) > 0:
		case taken && other.holder != h.holder:
			r.Add(h.path, fmt.Sprintf("the DNS name %s, for %s, is also that of %s (%s).", h.name, h.holder, other.holder, other.path), "Give one of them another hostname or domain.")
		default:
			named[h.name] = h
			records = append(records, Record{Name: h.name, Type: RecordA, Value: h.address.String()})
			reverse(h, h.address)
		}
	}
	for _, h := range hosts {
		for _, record := range replaced[h.name] {
			if address, err := netip.ParseAddr(record.Value); err == nil && record.Type == RecordA {
				reverse(h, address)
			}
		}
	}
	return records
}
