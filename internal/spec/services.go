package spec

// DNS is the zones and records that a stack keeps on a DNS server.
type DNS struct{}

// IPAM is the address book in which a stack registers its addresses.
type IPAM struct{}
