package ipam

import (
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/phpipam"
)

// realEnv holds the API's URL of a throwaway phpIPAM with the stand-in's apps and user, and the stock sections.
// Tests that can, then run against that too. They delete all in 10.200.0.0/16.
const realEnv = "K3SVM_TEST_PHPIPAM"

var (
	playground = netip.MustParsePrefix("10.200.0.0/16")
	lan        = plan.Subnet{CIDR: netip.MustParsePrefix("10.200.1.0/24"), Description: "lan"}
)

func withCode(service plan.Service) plan.PHPIPAM {
	return plan.PHPIPAM{Service: service, App: phpipam.App, Token: spec.Credential{Value: phpipam.Token}}
}

func withLogin(service plan.Service) plan.PHPIPAM {
	return plan.PHPIPAM{Service: service, App: phpipam.LoginApp, Username: phpipam.Username, Password: spec.Credential{Value: phpipam.Password}}
}

func standIn(t *testing.T) (*phpipam.Server, plan.Service) {
	server := phpipam.Start(t)
	return server, plan.Service{Endpoint: server.URL, CAFile: server.CAFile}
}

func connect(t *testing.T, config plan.PHPIPAM) site {
	t.Helper()
	server, err := New(config, "owner12345")
	if err != nil {
		t.Fatal(err)
	}
	return site{server, t}
}

// everywhere runs a test on every dialect and on the real server, with both kinds of credential.
func everywhere(t *testing.T, test func(*testing.T, site)) {
	for auth, config := range map[string]func(plan.Service) plan.PHPIPAM{"code": withCode, "login": withLogin} {
		for name, dialect := range map[string]phpipam.Dialect{"current": phpipam.Current, "strings": phpipam.StringIDs, "1.4": phpipam.Version14} {
			t.Run(name+"/"+auth, func(t *testing.T) {
				server, service := standIn(t)
				server.SetDialect(dialect)
				test(t, connect(t, config(service)))
			})
		}
		if endpoint := os.Getenv(realEnv); endpoint != "" {
			t.Run("real/"+auth, func(t *testing.T) {
				s := connect(t, config(plan.Service{Endpoint: endpoint}))
				for _, n := range s.playgroundSubnets() {
					s.byHand(http.MethodDelete, fmt.Sprint("subnets/", n.ID), nil)
				}
				test(t, s)
			})
		}
	}
}

// site adds what a person does and sees, through the API, so that it works on a real server too.
type site struct {
	*Server
	t *testing.T
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) byHand(method, path string, values fields) {
	s.t.Helper()
	s.must(s.write(s.t.Context(), "edit by hand", method, path, values))
}

func (s site) addSubnet(address, mask string) {
	s.t.Helper()
	s.byHand(http.MethodPost, "subnets", fields{"subnet": address, "mask": mask, "sectionId": "1", "description": "theirs"})
}

func (s site) addAddress(cidr netip.Prefix, ip, hostname string) {
	s.t.Helper()
	n, err := s.find(s.t.Context(), cidr)
	s.must(err)
	s.byHand(http.MethodPost, "addresses", fields{"subnetId": fmt.Sprint(n.ID), "ip": ip, "hostname": hostname})
}

func (s site) entry(address netip.Addr) entry {
	s.t.Helper()
	_, b, err := s.open(s.t.Context(), lan.CIDR)
	s.must(err)
	return b[address]
}

func (s site) playgroundSubnets() []subnet {
	s.t.Helper()
	subnets, err := list[subnet](s.t.Context(), s.Server, "subnets", "sections/1/subnets")
	s.must(err)
	return slices.DeleteFunc(subnets, func(n subnet) bool { return !n.cidr().Overlaps(playground) })
}

func (s site) holds(want ...string) {
	s.t.Helper()
	var got []string
	for _, n := range s.playgroundSubnets() {
		got = append(got, fmt.Sprint(n.cidr(), " ", n.Description))
		b, err := s.entries(s.t.Context(), n)
		s.must(err)
		for _, e := range b {
			got = append(got, strings.TrimSpace(fmt.Sprint(e.IP, " ", e.Hostname, " ", e.Description)))
		}
	}
	if slices.Sort(got); !slices.Equal(got, want) {
		s.t.Fatalf("IPAM holds\n%s", strings.Join(got, "\n"))
	}
}

func (s site) reserve(r plan.Reservation) {
	s.t.Helper()
	_, err := s.Reserve(s.t.Context(), r)
	s.must(err)
}

func reservation(first, last int, name string) plan.Reservation {
	return plan.Reservation{
		AddressRange: plan.AddressRange{First: plan.Offset(lan.CIDR.Addr(), first), Last: plan.Offset(lan.CIDR.Addr(), last)},
		Subnet:       lan.CIDR, Hostname: name + ".lab", Description: name, Path: "site:guests.x",
	}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		t.Fatalf("got %v, want an error with %q", err, words)
	}
	if strings.Contains(err.Error(), phpipam.Token) || strings.Contains(err.Error(), phpipam.Password) {
		t.Fatalf("a secret is in: %v", err)
	}
}
