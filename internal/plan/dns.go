package plan

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

// DNS is the zones that a stack keeps, with their records.
type DNS struct {
	// Technitium is nil while zones are only validated.
	Technitium *Technitium     `json:"technitium"`
	Zones      map[string]Zone `json:"zones"`
}

// Technitium is a DNS server.
type Technitium struct {
	Service
	Token spec.Credential `json:"token"`
}

// Path locates the server in the config.
func (Technitium) Path() spec.Path { return spec.Root("dns").Key("technitium") }

// The types of zone, as Technitium names them.
const (
	PrimaryZone   = "Primary"
	ForwarderZone = "Forwarder"
)

// Zone is a DNS zone and all the records that the stack has in it.
type Zone struct {
	Name string `json:"name"`
	// Forwarder is empty for a Primary zone.
	Forwarder string   `json:"forwarder"`
	Records   []Record `json:"records"`
}

// Type is PrimaryZone or ForwarderZone.
func (z Zone) Type() string {
	if z.Forwarder != "" {
		return ForwarderZone
	}
	return PrimaryZone
}

// InZone reports whether a full name is the zone's own, or lies below it.
func InZone(name, zone string) bool { return name == zone || strings.HasSuffix(name, "."+zone) }

// ReverseDomain holds every IPv4 reverse zone.
const ReverseDomain = "in-addr.arpa"

// DNSServerIsGuest reports whether the server's endpoint names a guest, which a run may have yet to build or start.
func (p Plan) DNSServerIsGuest() bool {
	endpoint, err := url.Parse(p.DNS.Technitium.Endpoint)
	if err != nil {
		return false
	}
	label, _, _ := strings.Cut(endpoint.Hostname(), ".")
	for _, guest := range p.Guests {
		if guest.Hostname() == label || slices.ContainsFunc(guest.NICs, func(nic NIC) bool { return nic.Address.String() == endpoint.Hostname() }) {
			return true
		}
	}
	return false
}

func (r *resolver) resolveDNS() {
	given := r.site.DNS
	if given.Technitium == nil && len(given.Zones)+len(given.Records) == 0 {
		return
	}
	if server := given.Technitium; server != nil {
		at := Technitium{}.Path()
		r.plan.DNS.Technitium = &Technitium{r.resolveService(at, server.Service, "http://10.0.0.3:5380"), server.Token}
		r.requireServiceSecret(at.Key("token"), server.Token)
	}
	r.resolveZones()
	manual := r.resolveRecords()
	for _, record := range slices.Concat(manual, r.automaticRecords(manual)) {
		r.plan.DNS.add(record)
	}
	for _, zone := range r.plan.DNS.Zones {
		slices.SortFunc(zone.Records, func(a, b Record) int {
			return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type), cmp.Compare(a.Priority, b.Priority), cmp.Compare(a.Value, b.Value))
		})
	}
}

func (r *resolver) resolveZones() {
	zones := map[string]Zone{}
	for key, given := range Sorted(r.site.DNS.Zones) {
		at := spec.Root("dns").Key("zones", key)
		zone := Zone{Name: require(r, at, key, "example.org", parseDomain)}
		if _, repeated := zones[zone.Name]; repeated {
			r.Add(at, fmt.Sprintf("zone %s is declared twice.", zone.Name), "Keep one: case and a final dot make no difference.")
		}
		switch {
		case strings.EqualFold(given.Type, ForwarderZone):
			zone.Forwarder = require(r, at.Key("forwarder"), given.Forwarder, "10.8.0.1", parseForwarder)
		case given.Type != "" && !strings.EqualFold(given.Type, PrimaryZone):
			r.Add(at.Key("type"), fmt.Sprintf("%q is not a type of zone that k3svm makes.", given.Type), "Write Primary or Forwarder.")
		case given.Forwarder != "":
			r.Add(at.Key("forwarder"), fmt.Sprintf("a Primary zone asks no other server, such as %s.", given.Forwarder), "Set type to Forwarder, or remove forwarder.")
		}
		if zone.Name != "" {
			zones[zone.Name] = zone
		}
	}
	imply := func(domain string) {
		if _, declared := zones[domain]; !declared && domain != "" {
			zones[domain] = Zone{Name: domain}
		}
	}
	for _, network := range r.plan.Networks {
		imply(network.Domain)
	}
	for _, cluster := range r.plan.Clusters {
		imply(cluster.Domain)
	}
	r.plan.DNS.Zones = zones
}

func parseForwarder(text string) (string, error) {
	if a, err := netip.ParseAddr(text); err == nil {
		return a.String(), nil
	}
	if a, err := netip.ParseAddrPort(text); err == nil && a.Port() != 0 {
		return a.String(), nil
	}
	return "", mistake{fmt.Sprintf("%q is not a DNS server's address.", text), "Write an address, with or without a port, such as 10.8.0.1 or 10.8.0.1:5353."}
}

// zoneOf names the zone that answers for a name: the innermost that holds it.
func (d DNS) zoneOf(name string) string {
	for name != "" {
		if _, found := d.Zones[name]; found {
			break
		}
		_, name, _ = strings.Cut(name, ".")
	}
	return name
}

// add files a record in its zone. A PTR's is that of its /24.
func (d DNS) add(record Record) {
	name := d.zoneOf(record.Name)
	if record.Type == RecordPTR {
		_, name, _ = strings.Cut(record.Name, ".")
	}
	zone := d.Zones[name]
	zone.Name, zone.Records = name, append(zone.Records, record)
	d.Zones[name] = zone
}
