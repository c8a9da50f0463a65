package ipam

import (
	"fmt"
	"net/http"
	"net/netip"
	"strings"
	"sync"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/tests/standins/phpipam"
)

var placedLAN = plan.PlacedSubnet{Subnet: lan, Path: "site:networks.lan.cidr"}

func TestAddressesComeAndGoInASubnetOfOurs(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		node, pool, smaller := reservation(11, 11, "node"), reservation(20, 22, "lb"), reservation(21, 21, "lb")
		problems, err := s.Check(t.Context(), placedLAN, []plan.Reservation{node, pool})
		s.must(err)
		s.must(problems.Err())
		s.holds()
		for range 2 {
			s.must(s.EnsureSubnet(t.Context(), lan))
			s.reserve(node)
			s.reserve(pool)
		}
		s.must(s.Release(t.Context(), pool, []plan.Reservation{node, smaller}))
		s.must(s.EnsureSubnet(t.Context(), plan.Subnet{CIDR: lan.CIDR, Description: `R&D's "büro"`}))
		s.holds(`10.200.1.0/24 R&D's "büro" [k3svm owner12345]`, "10.200.1.11 node.lab node [k3svm owner12345]", "10.200.1.21 lb.lab lb [k3svm owner12345]")
		for range 2 {
			s.must(s.Release(t.Context(), node, nil))
			s.must(s.Release(t.Context(), smaller, nil))
			s.must(s.RemoveSubnet(t.Context(), lan.CIDR))
		}
		s.holds()
	})
}

func TestWhatOthersHaveIsRefusedAndKept(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		s.addSubnet("10.200.1.0", "24")
		s.addAddress(lan.CIDR, "10.200.1.21", "printer")
		pool := reservation(20, 22, "lb")
		problems, err := s.Check(t.Context(), placedLAN, []plan.Reservation{pool})
		s.must(err)
		fails(t, problems.Err(), `site:guests.x: 10.200.1.21, for lb, is given to "printer" in phpIPAM at`)
		s.must(s.EnsureSubnet(t.Context(), lan))
		_, err = s.Reserve(t.Context(), pool)
		fails(t, err, "printer")
		s.must(s.Release(t.Context(), pool, nil))
		s.must(s.RemoveSubnet(t.Context(), lan.CIDR))
		s.holds("10.200.1.0/24 theirs", "10.200.1.21 printer")
	})
}

func TestOurSubnetStaysWhileItHoldsAnything(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		s.must(s.EnsureSubnet(t.Context(), plan.Subnet{CIDR: playground, Description: "all"}))
		s.must(s.EnsureSubnet(t.Context(), lan))
		s.addAddress(lan.CIDR, "10.200.1.9", "printer")
		s.must(s.RemoveSubnet(t.Context(), lan.CIDR))
		s.must(s.RemoveSubnet(t.Context(), playground))
		s.holds("10.200.0.0/16 all", "10.200.1.0/24 lan", "10.200.1.9 printer")
	})
}

func TestAMissingSubnetIsJudgedByThoseAroundAndInsideIt(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		s.addSubnet("10.200.0.0", "20")
		s.addAddress(netip.MustParsePrefix("10.200.0.0/20"), "10.200.1.11", "printer")
		problems, err := s.Check(t.Context(), placedLAN, []plan.Reservation{reservation(11, 11, "node")})
		s.must(err)
		fails(t, problems.Err(), "printer")
		problems, err = s.Check(t.Context(), plan.PlacedSubnet{Subnet: plan.Subnet{CIDR: playground}}, nil)
		s.must(err)
		fails(t, problems.Err(), `lacks 10.200.0.0/16, and has 10.200.0.0/20 inside it, in section "Customers"`)
	})
}

func TestEditsByHandAreSeenAndMended(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		pool := reservation(20, 22, strings.Repeat("x", 63))
		outdated := func() string {
			addresses, _, err := s.Inspect(t.Context(), pool)
			s.must(err)
			return fmt.Sprint(addresses)
		}
		s.must(s.EnsureSubnet(t.Context(), lan))
		s.reserve(pool)
		s.byHand(http.MethodPatch, fmt.Sprint("addresses/", s.entry(pool.First).ID), fields{"hostname": "other", "tag": "3"})
		s.byHand(http.MethodDelete, fmt.Sprint("addresses/", s.entry(pool.Last).ID), nil)
		if got := outdated(); got != "[10.200.1.20 10.200.1.22]" {
			t.Fatal("outdated: ", got)
		}
		s.reserve(pool)
		if got, first := outdated(), s.entry(pool.First); got != "[]" || first.Tag != 3 {
			t.Fatal("outdated: ", got, first)
		}
	})
}

func TestWrongCredentialsAndSettingsAreNamed(t *testing.T) {
	everywhere(t, func(t *testing.T, s site) {
		try := func(edit func(*plan.PHPIPAM)) error {
			config := s.config
			edit(&config)
			return connect(t, config).EnsureSubnet(t.Context(), lan)
		}
		fails(t, try(func(c *plan.PHPIPAM) { c.App = "nope" }), "Invalid application id (400)")
		fails(t, try(func(c *plan.PHPIPAM) { c.Section = "Lab" }), `has no section "Lab"`)
		words := map[bool]string{true: "Unauthorized (401): check the credential", false: "Invalid username or password"}[s.config.Username == ""]
		fails(t, try(func(c *plan.PHPIPAM) { c.Token.Value, c.Password.Value = "mistyped", "mistyped" }), words)
		s.session = "one that has ended"
		s.holds()
	})
}

func TestASectionIsNeededOnlyWhereThereIsAChoice(t *testing.T) {
	server, service := standIn(t)
	lab, config := server.AddSection("Lab"), withCode(service)
	fails(t, connect(t, config).EnsureSubnet(t.Context(), lan), "site:ipam.phpipam.section: phpIPAM at "+server.URL+" lacks subnet 10.200.1.0/24")
	server.AddAddress(server.AddSubnet(phpipam.Customers, lan.CIDR.String(), "theirs"), "10.200.1.11", "printer")
	config.Section = "lab"
	s := connect(t, config)
	s.must(s.EnsureSubnet(t.Context(), lan))
	s.reserve(reservation(11, 11, "node"))
	if subnets := server.Subnets(); len(subnets) != 2 || subnets[1].Section != lab || len(server.Addresses()) != 2 {
		t.Fatal(subnets, server.Addresses())
	}
	fails(t, connect(t, withCode(service)).EnsureSubnet(t.Context(), lan), "has 2 subnets 10.200.1.0/24")
}

func TestOneLoginServesAllUntilItEnds(t *testing.T) {
	server, service := standIn(t)
	wrong := withLogin(service)
	wrong.Password.Value = "mistyped"
	s, mistaken := connect(t, withLogin(service)), connect(t, wrong)
	s.must(s.EnsureSubnet(t.Context(), lan))
	server.EndSession()
	var wg sync.WaitGroup
	for i := 1; i <= 8; i++ {
		wg.Go(func() {
			_, err := s.Reserve(t.Context(), reservation(i, i, "node"))
			if _, refused := mistaken.HasSubnet(t.Context(), lan); err != nil || refused == nil {
				t.Error(err, refused)
			}
		})
	}
	if wg.Wait(); server.Logins() != 3 || len(server.Addresses()) != 8 {
		t.Fatalf("%d logins for %v", server.Logins(), server.Addresses())
	}
}

func TestALostAnswerIsNotRepeatedAndTheNextRunCarriesOn(t *testing.T) {
	server, service := standIn(t)
	s, pool := connect(t, withCode(service)), reservation(20, 23, "lb")
	s.must(s.EnsureSubnet(t.Context(), lan))
	server.DownAfter(2)
	begun, err := s.Reserve(t.Context(), pool)
	fails(t, err, "phpIPAM at "+server.URL+" doesn't answer")
	fails(t, s.Release(t.Context(), pool, nil), "doesn't answer")
	server.SetDown(false)
	if s.reserve(pool); !begun || server.Writes() != 5 || len(server.Addresses()) != 4 {
		t.Fatalf("%d writes for %v", server.Writes(), server.Addresses())
	}
}

func TestTheCertificateIsVerified(t *testing.T) {
	_, service := standIn(t)
	service.CAFile = ""
	fails(t, connect(t, withCode(service)).EnsureSubnet(t.Context(), lan), "set caFile")
	service.Insecure = true
	s := connect(t, withCode(service))
	s.must(s.EnsureSubnet(t.Context(), lan))
}
