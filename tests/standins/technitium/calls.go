package technitium

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// longestString is the size of the pieces in which a long text is stored.
const longestString = 255

var calls = map[string]func(*Server, form) (object, error){
	"list": (*Server).listZones, "create": (*Server).createZone, "delete": (*Server).deleteZone,
	"records/get": (*Server).getRecords, "records/add": (*Server).addRecord,
	"records/update": (*Server).updateRecord, "records/delete": (*Server).deleteRecord,
}

var dataKeys = map[string]string{
	"A": "ipAddress", "AAAA": "ipAddress", "CNAME": "cname", "NS": "nameServer", "TXT": "text",
	"MX": "exchange", "PTR": "ptrName", "FWD": "forwarder", "SOA": "primaryNameServer",
}

type form struct{ url.Values }

func (f form) name(key string) string { return strings.ToLower(strings.Trim(f.Get(key), ".")) }

func missing(key string) error { return refusal("Parameter '" + key + "' missing.") }

func (s *Server) createZone(f form) (object, error) {
	name, kind := f.name("zone"), cmp.Or(f.Get("type"), "Primary")
	switch {
	case name == "":
		return nil, missing("zone")
	case kind == "Forwarder" && f.Get("forwarder") == "":
		return nil, missing("forwarder")
	case s.zones[name] != nil:
		return nil, refusal("Zone already exists: " + name)
	}
	z := newZone(name, kind)
	if s.zones[name] = z; kind == "Forwarder" {
		z.records = append(z.records, Record{Name: name, Type: "FWD", Value: f.Get("forwarder")})
	}
	return object{"domain": name}, nil
}

func (s *Server) deleteZone(f form) (object, error) {
	if s.zones[f.name("zone")] == nil {
		return nil, refusal("No such zone was found: " + f.name("zone"))
	}
	delete(s.zones, f.name("zone"))
	return object{}, nil
}

func (s *Server) zoneOf(f form) (*zone, error) {
	if f.name("domain") == "" {
		return nil, missing("domain")
	}
	return s.nearest(cmp.Or(f.name("zone"), f.name("domain")))
}

func (s *Server) getRecords(f form) (object, error) {
	z, err := s.zoneOf(f)
	if err != nil {
		return nil, err
	}
	records := []object{}
	for _, record := range z.records {
		if f.Get("listZone") == "true" || record.Name == f.name("domain") {
			records = append(records, record.wire())
		}
	}
	return object{"zone": z.info(), "records": records}, nil
}

func (r Record) wire() object {
	data := object{cmp.Or(dataKeys[r.Type], "data"): r.Value}
	switch r.Type {
	case "MX":
		data["preference"] = r.Priority
	case "FWD":
		data["protocol"], data["priority"] = "Udp", 0
	case "DNSKEY":
		data["protocol"] = 3
	case "TXT":
		var pieces []string
		for piece := range slices.Chunk([]byte(r.Value), longestString) {
			pieces = append(pieces, string(piece))
		}
		data["characterStrings"], data["splitText"] = pieces, len(pieces) > 1
	}
	wire := object{"name": r.Name, "type": r.Type, "ttl": r.TTL, "disabled": r.Disabled, "rData": data}
	if r.Comments != "" {
		wire["comments"] = r.Comments
	}
	return wire
}

// recordOf reads the record that a call names, and finds its zone.
func (s *Server) recordOf(f form) (*zone, Record, error) {
	key := dataKeys[f.Get("type")]
	r := Record{Name: f.name("domain"), Type: f.Get("type"), Value: f.name(key), Comments: f.Get("comments"), Disabled: f.Get("disable") == "true"}
	z, err := s.zoneOf(f)
	if err != nil {
		return nil, r, err
	}
	if r.TTL, err = strconv.Atoi(cmp.Or(f.Get("ttl"), strconv.Itoa(defaultTTL))); err != nil {
		return nil, r, err
	}
	switch {
	case f.Get(key) == "":
		err = missing(cmp.Or(key, "type"))
	case key == "ipAddress":
		if address, invalid := netip.ParseAddr(r.Value); invalid != nil || address.Is4() != (r.Type == "A") {
			err = refusal("Not an address of this type: " + r.Value)
		}
	case r.Type == "MX":
		r.Priority, err = strconv.Atoi(f.Get("preference"))
	case f.Get("splitText") == "true":
		r.Value = strings.ReplaceAll(f.Get(key), "\n", "")
	case r.Type == "TXT":
		r.Value = f.Get(key)
	}
	return z, r, err
}

// refuseUnmodelled keeps a client from passing a test on an option whose effects the stand-in doesn't have.
func (f form) refuseUnmodelled() error {
	for key := range f.Values {
		if key == "ptr" || strings.HasPrefix(key, "new") && key != "newDomain" {
			return refusal("The stand-in doesn't model " + key)
		}
	}
	return nil
}

func (s *Server) addRecord(f form) (object, error) {
	z, record, err := s.recordOf(f)
	if err = cmp.Or(err, f.refuseUnmodelled()); err != nil {
		return nil, err
	}
	return object{"zone": z.info(), "addedRecord": record.wire()}, z.add(record, f.Get("overwrite") == "true")
}

func (s *Server) updateRecord(f form) (object, error) {
	z, record, err := s.recordOf(f)
	if err = cmp.Or(err, f.refuseUnmodelled()); err != nil {
		return nil, err
	}
	if !z.take(record.sameData) {
		return nil, refusal("Cannot update record: there is no such record.")
	}
	record.Name = cmp.Or(f.name("newDomain"), record.Name)
	if !slices.ContainsFunc(z.records, record.sameData) {
		err = z.add(record, false)
	}
	return object{"zone": z.info(), "updatedRecord": record.wire()}, err
}

// deleteRecord takes a CNAME whatever it points at, and with an A record any PTR that leads back to it.
func (s *Server) deleteRecord(f form) (object, error) {
	if f.Get("type") == "CNAME" {
		f.Set("cname", "any")
	}
	z, record, err := s.recordOf(f)
	if err != nil {
		return nil, err
	}
	if !z.take(func(other Record) bool {
		return record.sameData(other) || record.Type == "CNAME" && record.sameSet(other)
	}) {
		return nil, refusal("Cannot delete record: no such record exists.")
	}
	if record.Type == "A" {
		a := netip.MustParseAddr(record.Value).As4()
		ptr := Record{Name: fmt.Sprintf("%d.%d.%d.%d.in-addr.arpa", a[3], a[2], a[1], a[0]), Type: "PTR", Value: record.Name}
		if reverse, err := s.nearest(ptr.Name); err == nil {
			reverse.take(ptr.sameData)
		}
	}
	return object{}, nil
}
