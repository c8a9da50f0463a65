package components

import "github.com/pulumi/pulumi/sdk/v3/go/pulumi"

// reserveAddresses registers every address in IPAM. What uses one must depend on its reservation.
func (f *foundation) reserveAddresses(r *registrar) { f.reservations = map[string]pulumi.Resource{} }

// publishDNS registers the zones. They come after the guests, since one of those may be the DNS server.
func (f *foundation) publishDNS(r *registrar, after []pulumi.Resource) {}
