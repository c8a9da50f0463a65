package resources

import "github.com/k3svm/k3svm/internal/plan"

// The type tokens of the resources on a DNS server and in IPAM.
const (
	Zone        = Package + ":index:Zone"
	Subnet      = Package + ":index:Subnet"
	Reservation = Package + ":index:Reservation"
)

// ZoneArgs is a DNS zone with all the stack's records in it. How to reach the server is no part of its identity.
type ZoneArgs struct {
	Owned
	plan.Zone
	Server plan.Technitium `json:"server"`
	// Wait is how long a server that is one of the stack's guests may take to answer.
	Wait plan.Duration `json:"wait"`
}

// ZoneState is a zone as it was last seen.
type ZoneState struct {
	// Made are the records that are the stack's own.
	Made []plan.Record `json:"made"`
	// Drift names what a refresh found otherwise than planned.
	Drift []string `json:"drift"`
}

// Booked is a resource in IPAM. How to reach that is no part of the resource's identity.
type Booked struct {
	Owned
	Server plan.PHPIPAM `json:"server"`
}

// SubnetArgs is a subnet in IPAM.
type SubnetArgs struct {
	Booked
	plan.Subnet
}

// ReservationArgs is an address or a range in IPAM.
type ReservationArgs struct {
	Booked
	plan.Reservation
}

// BookedState is what the last refresh saw in IPAM.
type BookedState struct {
	Drifted bool `json:"drifted"`
}
