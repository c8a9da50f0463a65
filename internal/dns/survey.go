package dns

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
)

// Zone is a planned zone, and what the stack remembers of it.
type Zone struct {
	plan.Zone
	// Made are the records that were the stack's after the last run. The server drops a record's comment,
	// and so its mark, when anyone adds to its set with another TTL.
	Made []plan.Record
}

func (z Zone) forwarder() plan.Record {
	return plan.Record{Name: z.Name, Type: recordFWD, Value: z.Forwarder}
}

func (z Zone) wanted() []plan.Record {
	if z.Forwarder == "" {
		return z.Records
	}
	return append(slices.Clone(z.Records), z.forwarder())
}

func markName(zone string) string { return plan.MarkLabel + "." + zone }

// ownerMark starts the comment of every record that the stack makes.
func (s *Server) ownerMark() string { return "[k3svm " + s.owner + " " }

// mark names the planned zone too, since one zone on the server may hold the PTRs of several.
func (s *Server) mark(zone string) string { return s.ownerMark() + zone + "]" }

// zoneMark is the record that says the stack made the zone. A zone has no comment of its own.
func (s *Server) zoneMark(zone string) plan.Record {
	return plan.Record{Name: markName(zone), Type: plan.RecordTXT, Value: "k3svm " + s.owner, TTL: defaultTTL}
}

func (s *Server) made(zone string, records []held) bool {
	return slices.ContainsFunc(records, func(h held) bool { return h.SameData(s.zoneMark(zone)) })
}

// survey is what the server has of a planned zone.
type survey struct {
	// home is the zone that takes the records. Its name is empty if it must be made first.
	home zoneInfo
	// isOurs is set if the stack made home.
	isOurs bool
	contents
	// hidden are foreign records in an outer zone that a new zone would take out of service.
	hidden []held
}

func (s *Server) survey(ctx context.Context, zone Zone) (found survey, _ error) {
	zones, err := s.zones(ctx)
	var nearest zoneInfo
	for _, z := range zones {
		if z.Name = strings.ToLower(z.Name); plan.InZone(zone.Name, z.Name) && len(z.Name) > len(nearest.Name) {
			nearest = z
		}
	}
	if err != nil || nearest.Name == "" {
		return found, err
	}
	records, err := s.records(ctx, nearest.Name)
	if err != nil {
		return found, err
	}
	made := s.made(nearest.Name, records)
	// PTRs go in the reverse zone that a site already has, even if that is wider than a /24.
	sharesReverse := strings.HasSuffix(nearest.Name, "."+plan.ReverseDomain) && nearest.Type == plan.PrimaryZone &&
		!nearest.Internal && !made && zone.Type() == plan.PrimaryZone
	if nearest.Name == zone.Name || sharesReverse {
		found = survey{home: nearest, isOurs: made}
		s.sort(zone, records, &found)
		return found, nil
	}
	found.hidden = slices.DeleteFunc(records, func(h held) bool {
		delegates := h.Name == zone.Name && (h.Type == plan.RecordNS || h.Type == "DS")
		return !plan.InZone(h.Name, zone.Name) || delegates || strings.Contains(h.comments, s.ownerMark())
	})
	return found, nil
}

func (s *Server) sort(zone Zone, records []held, found *survey) {
	remembered, primary := map[plan.Record]bool{zone.forwarder(): found.isOurs}, ""
	for _, record := range zone.Made {
		record.TTL = 0
		remembered[record] = true
	}
	if i := slices.IndexFunc(records, func(h held) bool { return h.Type == recordSOA }); i >= 0 {
		primary = records[i].Value
	}
	for _, h := range records {
		data := h.Record
		data.TTL = 0
		isServer := h.Type == plan.RecordNS && h.Name == zone.Name && h.Value == primary
		switch {
		case found.isOurs && (h.Type == recordSOA || isServer || h.SameData(s.zoneMark(zone.Name))):
			found.builtIn = append(found.builtIn, h)
		case valueKeys[h.Type] != "" && (strings.Contains(h.comments, s.mark(zone.Name)) || h.comments == "" && remembered[data]):
			found.ours = append(found.ours, h)
		default:
			found.foreign = append(found.foreign, h)
		}
	}
}

// isDisposable reports whether the zone can be deleted with nothing lost but what the stack made.
func (found survey) isDisposable() bool { return found.isOurs && len(found.foreign) == 0 }

// needsZone reports whether a zone must be made, perhaps in place of ours of another type.
func (found survey) needsZone(zone Zone) bool {
	return found.home.Name == "" || found.home.Type != zone.Type() && found.isDisposable()
}

func (found survey) edits(zone Zone) (e edits) {
	// A site's own Forwarder zone serves the records in it too, which is how it overrides a public domain.
	overrides := found.home.Type == plan.ForwarderZone && !found.isOurs
	switch {
	case len(found.hidden) > 0:
		e.clash(fmt.Sprintf("a new zone %s would hide %s, which stands in an outer zone and which this stack didn't make.", zone.Name, found.hidden[0]),
			"Make the zone on the server and move such records into it, or choose another domain.")
	case found.needsZone(zone):
	case found.home.Internal:
		e.clash(fmt.Sprintf("zone %s is built into the server, and takes no records.", zone.Name), "Choose another name.")
	case found.home.Type != zone.Type() && !overrides:
		e.clash(fmt.Sprintf("zone %s is a %s zone on the server, not a %s zone, and it is not this stack's alone.", zone.Name, found.home.Type, zone.Type()),
			"Convert or delete it there, or choose another name.")
	default:
		e = diff(zone.wanted(), found.contents)
	}
	return e
}
