package dns

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

const defaultTTL = 3600

// contents is a zone's records, by who made them.
type contents struct {
	ours, foreign []held
	// builtIn came with a zone that the stack made: the SOA, and the NS record of the server itself.
	builtIn []held
}

type addition struct {
	plan.Record
	// overwrite replaces all records of the name and type in one step, so that the name never goes unanswered.
	overwrite bool
}

// edits turn a zone's contents into what is wanted. Removals come first, to make way for a CNAME or a new TTL.
type edits struct {
	removals  []held
	additions []addition
	clashes   spec.Problems
}

// setKey names a record set. The server gives all of a set the TTL of the record that was added last.
type setKey struct{ name, recordType string }

func keyOf(r plan.Record) setKey { return setKey{r.Name, r.Type} }

func bySet(records []held) map[setKey][]held {
	sets := map[setKey][]held{}
	for _, record := range records {
		sets[keyOf(record.Record)] = append(sets[keyOf(record.Record)], record)
	}
	return sets
}

func diff(wanted []plan.Record, found contents) (e edits) {
	var order []setKey
	sets := map[setKey][]plan.Record{}
	for _, record := range wanted {
		if sets[keyOf(record)] == nil {
			order = append(order, keyOf(record))
		}
		sets[keyOf(record)] = append(sets[keyOf(record)], record)
	}
	for _, record := range found.ours {
		if sets[keyOf(record.Record)] == nil {
			e.removals = append(e.removals, record)
		}
	}
	ours, builtIn, foreign := bySet(found.ours), bySet(found.builtIn), map[string][]held{}
	for _, record := range found.foreign {
		foreign[record.Name] = append(foreign[record.Name], record)
	}
	for _, key := range order {
		e.diffSet(sets[key], ours[key], builtIn[key], foreign[key.name])
	}
	return e
}

// diffSet takes the foreign records of every type at the set's name.
func (e *edits) diffSet(wanted []plan.Record, ours, builtIn, foreign []held) {
	others := slices.Concat(builtIn, bySet(foreign)[keyOf(wanted[0])])
	ttl := wanted[0].TTL
	if len(others) > 0 {
		ttl = cmp.Or(ttl, others[0].TTL)
	} else if wanted[0].Type != recordFWD { // The server gives a forwarder no TTL.
		ttl = cmp.Or(ttl, defaultTTL)
	}
	serves := func(h held, record plan.Record) bool { return h.SameData(record) && h.TTL == ttl && !h.disabled }

	stale := slices.DeleteFunc(slices.Clone(ours), func(h held) bool {
		return slices.ContainsFunc(wanted, func(record plan.Record) bool { return serves(h, record) })
	})
	replaceAll := len(others) == 0 && len(stale) == len(ours) && len(ours) > 0
	if !replaceAll {
		e.removals = append(e.removals, stale...)
	}
	present := slices.Concat(ours, others)
	for i, record := range wanted {
		// Someone else's record with the same data serves as well as ours, and stays theirs.
		if slices.ContainsFunc(present, func(h held) bool { return serves(h, record) }) {
			continue
		}
		record.TTL = ttl
		e.checkClash(record, wanted, foreign)
		e.additions = append(e.additions, addition{record, replaceAll && i == 0})
	}
}

// checkClash refuses a record that would change a foreign one, or what that one means.
func (e *edits) checkClash(record plan.Record, set []plan.Record, foreign []held) {
	shared := slices.Contains([]string{plan.RecordTXT, plan.RecordMX, plan.RecordNS}, record.Type)
	for _, other := range foreign {
		const remove = "Delete that record on the server, or give this one another name."
		switch isWanted := slices.ContainsFunc(set, other.SameData); {
		case other.Type != record.Type && other.Type != plan.RecordCNAME && record.Type != plan.RecordCNAME:
			continue
		case other.Type != record.Type || !shared && !isWanted:
			e.clash(fmt.Sprintf("%s clashes with %s, which this stack didn't make.", record, other), remove)
		case other.disabled && other.SameData(record):
			e.clash(fmt.Sprintf("%s is on the server, but disabled, and this stack didn't make it.", record), "Enable or delete it there.")
		case other.TTL != record.TTL:
			e.clash(fmt.Sprintf("%s, with a TTL of %d, would change the TTL of %s, which this stack didn't make.", record, record.TTL, other),
				fmt.Sprintf("Leave out ttl, or set it to %d: records of one name and type share it.", other.TTL))
		default:
			continue
		}
		return
	}
}

func (e *edits) clash(what, fix string) { e.clashes.Add(spec.Root("dns"), what, fix) }
