package plan

// DNS is the zones that a stack keeps, with their records.
type DNS struct{}

func (r *resolver) resolveDNS() {}
