package components

import (
	"net/netip"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// The blocks of site:dns and site:ipam. docs/dns-ipam.md describes every field.
type (
	// DNS is site:dns.
	DNS = spec.DNS
	// Technitium is the technitium block of site:dns.
	Technitium = spec.Technitium
	// Zone is a block of site:dns.zones.
	Zone = spec.Zone
	// Record is an item of site:dns.records.
	Record = spec.Record
	// IPAM is site:ipam.
	IPAM = spec.IPAM
	// PHPIPAM is the phpipam block of site:ipam.
	PHPIPAM = spec.PHPIPAM
	// Subnet is a block of site:ipam.subnets.
	Subnet = spec.Subnet
	// Service is the endpoint and the TLS settings of Technitium or phpIPAM.
	Service = spec.Service
)

// reserveAddresses registers every address in IPAM. What uses one must depend on its holder's reservation.
// Resources are named by their addresses, so that one that is given up is deleted, which Pulumi does last.
func (f *foundation) reserveAddresses(r *registrar) {
	f.reservations = map[string]pulumi.Resource{}
	if f.plan.IPAM.PHPIPAM == nil {
		return
	}
	booked := resources.Booked{Server: *f.plan.IPAM.PHPIPAM}
	subnets := map[netip.Prefix]pulumi.Resource{}
	for _, subnet := range f.plan.IPAMSubnets() {
		var outer []pulumi.Resource
		for cidr, registered := range subnets {
			if cidr.Overlaps(subnet.CIDR) {
				outer = append(outer, registered)
			}
		}
		args := resources.SubnetArgs{Booked: booked, Subnet: subnet.Subnet}
		subnets[subnet.CIDR] = register[plain](r, resources.Subnet, subnet.CIDR.String(), args, f.ownership(), dependsOn(outer...))
	}
	for _, reservation := range f.plan.Reservations() {
		needs := []pulumi.Resource{subnets[reservation.Subnet]}
		// A holder's reservations form a chain, so that the last stands for all.
		if earlier, found := f.reservations[reservation.Holder]; found {
			needs = append(needs, earlier)
		}
		name := reservation.String() + " in " + reservation.Subnet.String()
		args := resources.ReservationArgs{Booked: booked, Reservation: reservation}
		f.reservations[reservation.Holder] = register[plain](r, resources.Reservation, name, args, f.ownership(), dependsOn(needs...))
	}
}

// publishDNS registers the zones. They come after the guests, since one of those may be the DNS server.
func (f *foundation) publishDNS(r *registrar, guests []pulumi.Resource) (zones []pulumi.Resource) {
	if f.plan.DNS.Technitium == nil {
		return nil
	}
	args := resources.ZoneArgs{Server: *f.plan.DNS.Technitium}
	if f.plan.DNSServerIsGuest() {
		args.Wait = f.plan.Timeouts.Boot
	}
	for name, zone := range plan.Sorted(f.plan.DNS.Zones) {
		args.Zone = zone
		zones = append(zones, register[plain](r, resources.Zone, name, args, f.ownership(), dependsOn(guests...)))
	}
	return zones
}
