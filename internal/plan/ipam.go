package plan

// IPAM is the address book in which a stack registers its addresses.
type IPAM struct{}

func (r *resolver) resolveIPAM() {}
