package plan

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/spec"
)

// resolveGuestDNS has two guests with these hostnames. The first is also on a network without a domain.
func resolveGuestDNS(first, second string, given spec.DNS) *resolver {
	nic := func(network, address string) NIC { return NIC{Network: network, Address: netip.MustParseAddr(address)} }
	r := &resolver{site: spec.Site{DNS: given}, plan: Plan{
		Networks: map[string]Network{"lan": {Domain: "lab.net"}, "media": {}},
		Guests: map[string]Guest{
			"a": {Machine: Machine{Name: "a", OwnHostname: first, NICs: []NIC{nic("lan", "10.0.0.3"), nic("media", "10.0.30.3")}}},
			"b": {Machine: Machine{Name: "b", OwnHostname: second, NICs: []NIC{nic("lan", "10.0.0.4"), {Network: "media"}}}},
		},
	}}
	r.resolveDNS()
	return r
}

func TestAManualRecordReplacesAGuestsAndThePTRFollows(t *testing.T) {
	r := resolveGuestDNS("media", "", spec.DNS{Records: []spec.Record{{Name: "media", Type: "A", Value: "10.0.30.3"}}})
	const want = "map[0.0.10.in-addr.arpa:{0.0.10.in-addr.arpa  [4.0.0.10.in-addr.arpa PTR b.lab.net]} " +
		"30.0.10.in-addr.arpa:{30.0.10.in-addr.arpa  [3.30.0.10.in-addr.arpa PTR media.lab.net]} " +
		"lab.net:{lab.net  [b.lab.net A 10.0.0.4 media.lab.net A 10.0.30.3]}]"
	if got := fmt.Sprint(r.plan.DNS.Zones); got != want || r.Err() != nil {
		t.Error(got, r.Err())
	}
}

func TestTwoGuestsCannotShareADNSName(t *testing.T) {
	err := resolveGuestDNS("b", "", spec.DNS{Zones: map[string]spec.Zone{"lab.net": {}}}).Err()
	if err == nil || !strings.HasPrefix(err.Error(), "site:guests.b: the DNS name b.lab.net, for b, is also that of a (site:guests.a).") {
		t.Error(err)
	}
}

func TestTheDNSServerIsKnownAsAGuestByAddressOrHostname(t *testing.T) {
	for endpoint, want := range map[string]bool{"http://10.0.30.3:5380": true, "https://DNS1.lab.net/api/": true, "http://10.0.0.33": false} {
		server := &spec.Technitium{Service: spec.Service{Endpoint: endpoint}, Token: spec.Credential{Env: "TOKEN"}}
		if r := resolveGuestDNS("dns1", "web", spec.DNS{Technitium: server}); r.Err() != nil || r.plan.DNSServerIsGuest() != want {
			t.Error(endpoint, r.Err())
		}
	}
}
