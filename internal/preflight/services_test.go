package preflight

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/phpipam"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

type servicesSite struct {
	t    *testing.T
	dns  *technitium.Server
	ipam *phpipam.Server
}

func startServices(t *testing.T) servicesSite {
	t.Setenv("DNS_TOKEN", technitium.Token)
	t.Setenv("IPAM_TOKEN", phpipam.Token)
	return servicesSite{t, technitium.Start(t), phpipam.Start(t)}
}

func (s servicesSite) plan(servers int) plan.Plan {
	s.t.Helper()
	p, err := plan.Load(map[string]string{
		"site:hypervisors": `{"local": {"libvirt": {}}}`,
		"site:networks":    `{"lan": {"cidr": "10.73.0.0/24", "domain": "lab.net"}}`,
		"site:clusters":    fmt.Sprintf(`{"a": {"k3s": {"version": "v1.36.5+k3s1"}, "cilium": {"version": "1.20.0"}, "servers": {"count": %d, "firstAddress": "10.73.0.11"}}}`, servers),
		"site:dns":         fmt.Sprintf(`{"technitium": {"endpoint": %q, "token": {"env": "DNS_TOKEN"}}}`, s.dns.URL),
		"site:ipam":        fmt.Sprintf(`{"phpipam": {"endpoint": %q, "caFile": %q, "app": "pulumi", "token": {"env": "IPAM_TOKEN"}}}`, s.ipam.URL, s.ipam.CAFile),
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return p
}

// finds wants one problem for each text, and no write.
func (s servicesSite) finds(before, after plan.Plan, want ...string) {
	s.t.Helper()
	var problems spec.Problems
	for _, check := range serviceChecks("", before, after) {
		problems = append(problems, check(s.t.Context())...)
	}
	if len(problems) != len(want) || s.dns.Writes()+s.ipam.Writes() > 0 {
		s.t.Fatalf("wrote, or found:\n%v", problems)
	}
	for i, problem := range problems {
		if !strings.Contains(problem.String(), want[i]) {
			s.t.Errorf("got %s\nwant %s", problem, want[i])
		}
	}
}

func TestWhatOthersHoldInDNSAndIPAMStopsThePreview(t *testing.T) {
	s := startServices(t)
	s.dns.AddZone("lab.net", "Primary")
	if err := s.dns.Add(technitium.Record{Name: "a-cp-2.lab.net", Type: "A", Value: "10.73.0.99"}); err != nil {
		t.Fatal(err)
	}
	s.ipam.AddAddress(s.ipam.AddSubnet(phpipam.Customers, "10.73.0.0/24", "LAN"), "10.73.0.13", "printer")
	s.finds(plan.Plan{}, s.plan(1))
	s.finds(s.plan(1), s.plan(3), "site:dns: a-cp-2.lab.net A 10.73.0.12 clashes", `site:clusters.a.servers: 10.73.0.13, for a-cp-3, is given to "printer"`)
}

func TestAServiceThatIsDownStopsOnlyEditsThatNeedIt(t *testing.T) {
	s := startServices(t)
	s.dns.SetDown(true)
	s.ipam.SetDown(true)
	s.finds(s.plan(1), s.plan(1))
	s.finds(s.plan(1), s.plan(3), "site:dns.technitium.endpoint: Technitium DNS at", "site:ipam.phpipam.endpoint: phpIPAM at")

	building := s.plan(1)
	building.Guests = map[string]plan.Guest{"dns1": {Machine: plan.Machine{Name: "dns1", NICs: []plan.NIC{{Address: netip.MustParseAddr("127.0.0.1")}}}}}
	building.IPAM.PHPIPAM = nil
	s.finds(plan.Plan{}, building)
}

func TestAnEmptyServiceCredentialIsAlwaysRefused(t *testing.T) {
	s := startServices(t)
	t.Setenv("DNS_TOKEN", "")
	t.Setenv("IPAM_TOKEN", " ")
	s.finds(s.plan(1), s.plan(1), "technitium.token: the environment variable DNS_TOKEN is unset or empty.", "phpipam.token: the environment variable IPAM_TOKEN is unset or empty.")
}
