package plan

import (
	"cmp"
	"fmt"
	"maps"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

// The types of record. A PTR is never declared: it follows from a host's A record.
const (
	RecordA     = "A"
	RecordAAAA  = "AAAA"
	RecordCNAME = "CNAME"
	RecordNS    = "NS"
	RecordTXT   = "TXT"
	RecordMX    = "MX"
	RecordPTR   = "PTR"
)

const (
	// longestTTL is a new zone's SOA expiry, above which Technitium refuses a record.
	longestTTL     = 604800
	longestDNSName = 253
	longestText    = 4000
)

// Record is a DNS record. Names are full, in lower case and without a final dot.
type Record struct {
	Name  string `json:"name"`
	Type  string `json:"type"`
	Value string `json:"value"`
	// TTL is 0 where the config leaves it open. Records of one name and type agree in it.
	TTL      int `json:"ttl"`
	Priority int `json:"priority"`
}

func (r Record) String() string {
	switch r.Type {
	case RecordMX:
		return fmt.Sprintf("%s MX %d %s", r.Name, r.Priority, r.Value)
	case RecordTXT:
		return fmt.Sprintf("%s TXT %q", r.Name, r.Value)
	default:
		return r.Name + " " + r.Type + " " + r.Value
	}
}

// SameData reports whether two records differ in their TTL at most.
func (r Record) SameData(other Record) bool {
	r.TTL = other.TTL
	return r == other
}

// MarkLabel is the name in each zone that k3svm keeps for itself.
const MarkLabel = "_k3svm"

func (r *resolver) resolveRecords() (records []Record) {
	type declared struct {
		Record
		at spec.Path
	}
	byName := map[string][]declared{}
	for i, given := range r.site.DNS.Records {
		at, problems := spec.Root("dns").Key("records").Index(i), len(r.Problems)
		record := r.resolveRecord(at, given)
		for _, other := range byName[record.Name] {
			if len(r.Problems) == problems {
				r.checkRecordsAgree(at, record, other.at, other.Record)
			}
		}
		if len(r.Problems) == problems {
			byName[record.Name] = append(byName[record.Name], declared{record, at})
			records = append(records, record)
		}
	}
	for i, record := range records {
		for _, other := range byName[record.Name] {
			if other.Type == record.Type {
				records[i].TTL = cmp.Or(records[i].TTL, other.TTL)
			}
		}
	}
	return records
}

func (r *resolver) checkRecordsAgree(at spec.Path, record Record, otherAt spec.Path, other Record) {
	switch {
	case record.SameData(other):
		r.Add(at, fmt.Sprintf("%s is also declared by %s.", record, otherAt), "Remove one of them.")
	case record.Type == RecordCNAME || other.Type == RecordCNAME:
		r.Add(at, fmt.Sprintf("%s stands beside %s (%s), and a CNAME must be alone at its name.", record, other, otherAt), "Remove one of them, or use an A record in place of the CNAME.")
	case record.Type == other.Type && record.TTL != other.TTL && min(record.TTL, other.TTL) > 0:
		r.Add(at.Key("ttl"), fmt.Sprintf("%d differs from the %d of %s, and records of one name and type share a TTL.", record.TTL, other.TTL, otherAt), "Give both the same ttl.")
	}
}

func (r *resolver) resolveRecord(at spec.Path, given spec.Record) Record {
	record := Record{
		Type: require(r, at.Key("type"), given.Type, RecordA, parseRecordType),
		TTL:  r.between(at.Key("ttl"), given.TTL, 1, longestTTL, 0),
	}
	zone := r.chooseZone(at.Key("zone"), given.Zone)
	record.Name = require(r, at.Key("name"), given.Name, `www, or to "@" for the zone itself`, recordNameIn(zone))
	if record.Type != "" {
		example, parser := recordValue(record.Type, zone)
		record.Value = require(r, at.Key("value"), given.Value, example, parser)
	}
	if record.Type == RecordMX {
		record.Priority = r.between(at.Key("priority"), given.Priority, 0, 65535, 10)
	} else if given.Priority != nil && record.Type != "" {
		r.Add(at.Key("priority"), fmt.Sprintf("only an MX record has a priority, and this one's type is %s.", record.Type), "Remove priority.")
	}
	switch inner := r.plan.DNS.zoneOf(record.Name); {
	case zone == "" || record.Name == "":
	case inner != zone:
		r.Add(at.Key("name"), fmt.Sprintf("%s lies in zone %s, which would hide this record.", record.Name, inner), fmt.Sprintf("Set zone to %s and name to %q.", inner, nameWithin(record.Name, inner)))
	case record.Type == RecordCNAME && record.Name == zone:
		r.Add(at.Key("name"), fmt.Sprintf("a CNAME can't stand at %s, the zone's own name.", zone), "Use an A record there.")
	case record.Type == RecordCNAME && record.Name == record.Value:
		r.Add(at.Key("value"), fmt.Sprintf("%s would point at itself.", record.Name), "Name the host that it stands for.")
	}
	return record
}

// chooseZone returns "" if there is no such zone.
func (r *resolver) chooseZone(at spec.Path, text string) string {
	name, zones := bareName(text), slices.Sorted(maps.Keys(r.plan.DNS.Zones))
	declare := fmt.Sprintf("Declare it in %s, or make it a network's domain.", spec.Root("dns").Key("zones"))
	switch {
	case len(zones) == 0:
		r.Add(at, fmt.Sprintf("there is no zone %q.", text), declare)
	case name != "" && !slices.Contains(zones, name):
		r.Add(at, fmt.Sprintf("there is no zone %q.", text), fmt.Sprintf("Did you mean %s? %s", spec.Nearest(name, zones), declare))
	default:
		return choose(r, at, name, "zone", r.plan.DNS.Zones)
	}
	return ""
}

func parseRecordType(text string) (string, error) {
	types := []string{RecordA, RecordAAAA, RecordCNAME, RecordNS, RecordTXT, RecordMX}
	if upper := strings.ToUpper(text); slices.Contains(types, upper) {
		return upper, nil
	}
	return "", mistake{fmt.Sprintf("%q is not a type of record that can be declared.", text), "Write one of " + listed(types) + "."}
}

func bareName(text string) string { return strings.ToLower(strings.TrimSuffix(text, ".")) }

func nameWithin(name, zone string) string {
	if name == zone {
		return "@"
	}
	return strings.TrimSuffix(name, "."+zone)
}

// Unlike a hostname's, a record's labels may have underscores, as in _dmarc.
var dnsNamePattern = regexp.MustCompile(`^([a-z0-9_]([a-z0-9_-]{0,61}[a-z0-9_])?\.)+$`)

func isDNSName(name string) bool {
	return len(name) <= longestDNSName && dnsNamePattern.MatchString(name+".")
}

// recordNameIn makes a parser that gives a record its full name. A zone that is itself wrong takes any name.
func recordNameIn(zone string) func(string) (string, error) {
	return func(text string) (string, error) {
		name := bareName(text)
		full := name + "." + zone
		switch {
		case text == "@" || zone == "":
			return zone, nil
		case InZone(name, zone):
			return "", mistake{fmt.Sprintf("%q already holds the zone, so the record would be %s.", text, full), fmt.Sprintf("Write %q.", nameWithin(name, zone))}
		case strings.HasSuffix(text, "."):
			return "", mistake{fmt.Sprintf("%q ends in a dot, so it is a full name, and that is outside zone %s.", text, zone), "Write the name within the zone, without a final dot."}
		case !isDNSName(strings.TrimPrefix(full, "*.")) || len(full) > longestDNSName:
			return "", mistake{fmt.Sprintf("%q is not a DNS name.", text), `Write "@", or labels of up to 63 of a-z, 0-9, hyphens and underscores, joined by dots. The first may be *.`}
		case name == MarkLabel:
			return "", mistake{fmt.Sprintf("%q is where k3svm marks the zones that it made.", text), "Choose another name."}
		}
		return full, nil
	}
}

func recordValue(recordType, zone string) (example string, parser func(string) (string, error)) {
	switch recordType {
	case RecordA:
		return "10.0.0.11", func(text string) (string, error) {
			a, err := parseIPv4(text)
			return a.String(), err
		}
	case RecordAAAA:
		return "2001:db8::11", parseRecordIPv6
	case RecordTXT:
		return `"v=spf1 mx -all"`, parseRecordText
	default:
		return "host.example.org", recordTargetIn(zone)
	}
}

func parseRecordIPv6(text string) (string, error) {
	a, err := netip.ParseAddr(text)
	if err != nil || a.Unmap().Is4() || a.Zone() != "" {
		return "", mistake{fmt.Sprintf("%q is not an IPv6 address.", text), "Write one such as 2001:db8::11, or use an A record for IPv4."}
	}
	return a.String(), nil
}

func parseRecordText(text string) (string, error) {
	switch {
	case len(text) > longestText:
		return "", mistake{fmt.Sprintf("this text has %d characters, and the limit is %d.", len(text), longestText), "Shorten it."}
	case strings.ContainsFunc(text, func(c rune) bool { return c < ' ' || c > '~' }):
		return "", mistake{fmt.Sprintf("%q is not one line of ASCII.", text), "Write it on one line, without accents. A long text is split for you."}
	case strings.HasPrefix(text, `"`) && strings.HasSuffix(text, `"`):
		return "", mistake{text + " has a zone file's quotes, which would become part of the text.", "Leave them out. A long text is split for you."}
	}
	return text, nil
}

func recordTargetIn(zone string) func(string) (string, error) {
	return func(text string) (string, error) {
		name := bareName(text)
		_, notAddress := netip.ParseAddr(name)
		switch {
		case text == "@":
			return zone, nil
		case notAddress == nil:
			return "", mistake{text + " is an address, where a name belongs.", "Give the address an A or AAAA record, and name that."}
		case !isDNSName(name):
			return "", mistake{fmt.Sprintf("%q is not a DNS name.", text), "Write a full name alone, such as mail.example.org. An MX record's number goes in priority."}
		case !strings.Contains(text, "."):
			return "", mistake{fmt.Sprintf("%q is not a full name.", text), fmt.Sprintf("Write %s.%s.", name, cmp.Or(zone, "example.org"))}
		}
		return name, nil
	}
}
