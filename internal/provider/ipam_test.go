package provider

import (
	"net/netip"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/phpipam"
)

func TestAReservationsLife(t *testing.T) {
	type state = resources.BookedState
	server, lan := phpipam.Start(t), netip.MustParsePrefix("10.0.0.0/24")
	booked := resources.Booked{
		Owned:  resources.Owned{Owner: "owner12345"},
		Server: plan.PHPIPAM{Service: plan.Service{Endpoint: server.URL, CAFile: server.CAFile}, App: phpipam.App, Token: spec.Credential{Value: phpipam.Token}},
	}
	subnet := &serviceLife[resources.SubnetArgs, state]{t: t, in: func(r *run) protocol.Resource[resources.SubnetArgs, state] {
		return (&addressBook{run: r}).subnet()
	}}
	pool := &serviceLife[resources.ReservationArgs, state]{t: t, in: func(r *run) protocol.Resource[resources.ReservationArgs, state] {
		return (&addressBook{run: r}).reservation()
	}}
	addresses := plan.AddressRange{First: plan.Offset(lan.Addr(), 20), Last: plan.Offset(lan.Addr(), 23)}
	subnet.must(subnet.create(resources.SubnetArgs{Booked: booked, Subnet: plan.Subnet{CIDR: lan, Description: "lan"}}))
	pool.must(pool.create(resources.ReservationArgs{Booked: booked, Reservation: plan.Reservation{AddressRange: addresses, Subnet: lan, Hostname: "a", Description: "a"}}))
	subnet.updates(false)
	pool.updates(false)

	server.DeleteAddress("10.0.0.21")
	server.AddAddress(server.Subnets()[0].ID, "10.0.0.21", "printer")
	pool.refuses(`10.0.0.21, for a, is given to "printer"`)
	server.DeleteAddress("10.0.0.21")
	pool.updates(true)
	pool.updates(false)

	server.SetDown(true)
	subnet.refuses("phpIPAM at")
	pool.refuses("phpIPAM at")
	pool.fails(pool.deleteUnder(nil), "phpIPAM at")
	server.SetDown(false)

	// The next plan has a smaller range and a new code.
	server.SetToken("rotated")
	booked.Server.Token.Value, addresses.Last = "rotated", addresses.First.Next()
	next := plan.Plan{
		IPAM: plan.IPAM{PHPIPAM: &booked.Server}, Networks: map[string]plan.Network{"lan": {CIDR: lan}},
		Clusters: map[string]plan.Cluster{"a": {Name: "a", Network: "lan", LoadBalancerRange: addresses}},
	}
	if pool.must(pool.deleteUnder(&next)); len(server.Addresses()) != 2 {
		t.Fatal(server.Addresses())
	}
	next.Clusters = nil
	pool.must(pool.deleteUnder(&next))
	if subnet.must(subnet.deleteUnder(&next)); len(server.Addresses())+len(server.Subnets()) > 0 {
		t.Fatal(server.Addresses(), server.Subnets())
	}
}
