package technitium

import (
	"slices"
	"strings"
)

const (
	defaultTTL = 3600
	soaExpire  = 604800
	serverName = "dns-server"
)

// refusal is an errorMessage. Clients go by how those begin, so they begin as the real ones do.
type refusal string

func (r refusal) Error() string { return string(r) }

func newZone(name, kind string) *zone {
	z := &zone{name, kind, []Record{{Name: name, Type: "SOA", Value: serverName, TTL: 900}}}
	if kind != "Forwarder" {
		z.records = append(z.records, Record{Name: name, Type: "NS", Value: serverName, TTL: 14400})
	}
	return z
}

func (z *zone) info() object { return object{"name": z.name, "type": z.kind, "disabled": false} }

// nearest falls back to a parent, even for a zone that was asked for by name.
func (s *Server) nearest(name string) (*zone, error) {
	for rest := name; rest != ""; _, rest, _ = strings.Cut(rest, ".") {
		if z, found := s.zones[rest]; found {
			return z, nil
		}
	}
	return nil, refusal("No such zone was found: " + name)
}

func (r Record) sameSet(other Record) bool { return r.Name == other.Name && r.Type == other.Type }

func (r Record) sameData(other Record) bool {
	return r.sameSet(other) && r.Value == other.Value && r.Priority == other.Priority
}

// take removes the matching records, and reports whether there was any.
func (z *zone) take(matches func(Record) bool) bool {
	before := len(z.records)
	z.records = slices.DeleteFunc(z.records, matches)
	return len(z.records) < before
}

func (z *zone) admit(record Record) error {
	besideCNAME := slices.ContainsFunc(z.records, func(other Record) bool {
		return other.Name == record.Name && (other.Type == "CNAME") != (record.Type == "CNAME")
	})
	switch {
	case z.kind != "Primary" && z.kind != "Forwarder":
		return refusal("Cannot add record: a " + z.kind + " zone is read-only.")
	case !strings.HasSuffix("."+record.Name, "."+z.name):
		return refusal("Cannot add record: " + record.Name + " is outside the zone.")
	case besideCNAME:
		return refusal("Cannot add record: a CNAME shares its name with no other type.")
	case record.Type == "FWD" && z.kind == "Primary":
		return refusal("Cannot add record: a Primary zone has no forwarder.")
	case record.TTL > soaExpire:
		return refusal("Cannot add record: the TTL is above the SOA's expiry.")
	}
	return nil
}

// add gives the whole set the new TTL. A record that is retimed is made anew, without its comment and enabled.
func (z *zone) add(record Record, overwrite bool) error {
	if err := z.admit(record); err != nil {
		return err
	}
	if record.Type == "FWD" {
		record.TTL = 0
	}
	if overwrite {
		z.take(record.sameSet)
	}
	same := slices.IndexFunc(z.records, record.sameData)
	switch {
	case record.Type == "CNAME" && slices.ContainsFunc(z.records, record.sameSet):
		return refusal("Record already exists.")
	case same >= 0 && z.records[same].TTL == record.TTL:
		return refusal("Cannot add record: record already exists.")
	}
	for i, other := range z.records {
		if other.sameSet(record) && other.TTL != record.TTL {
			z.records[i].TTL, z.records[i].Comments, z.records[i].Disabled = record.TTL, "", false
		}
	}
	if same < 0 {
		z.records = append(z.records, record)
	}
	return nil
}
