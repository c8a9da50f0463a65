package dns_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

func pick[T any](dice *rand.Rand, choices ...T) T { return choices[dice.IntN(len(choices))] }

// randomZone draws from few names and values, so that zones often meet in a record set.
func randomZone(dice *rand.Rand) plan.Zone {
	values := map[string][]string{
		"A": {"10.0.0.1", "10.0.0.2"}, "AAAA": {"fd00::1"}, "CNAME": {"a.org", "b.org"}, "NS": {"a.org", "b.org"},
		"MX": {"a.org", "b.org"}, "TXT": {"One", "two", strings.Repeat("Long ", 80) + "."},
	}
	for {
		config := spec.DNS{Zones: map[string]spec.Zone{lab: {}}}
		for range dice.IntN(6) {
			r := spec.Record{Name: pick(dice, "@", "www", "*.apps"), Type: pick(dice, "A", "A", "AAAA", "CNAME", "NS", "MX", "TXT", "TXT"), TTL: pick(dice, nil, nil, new(60), new(300))}
			if r.Value = pick(dice, values[r.Type]...); r.Type == "MX" {
				r.Priority = pick(dice, nil, new(0))
			}
			config.Records = append(config.Records, r)
		}
		if p, problems := plan.Resolve(spec.Site{DNS: config}); len(problems) == 0 {
			return p.DNS.Zones[lab]
		}
	}
}

// Over random foreign records, edits and crashes: an apply is refused before any write or else serves the plan,
// foreign records never change, and a removal leaves the server as it was found.
func TestAnyHistoryLeavesOthersRecordsAlone(t *testing.T) {
	applied, refused, crashed := 0, 0, 0
	for seed := range uint64(150) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			dice, s := rand.New(rand.NewPCG(seed, 0)), start(t)
			s.AddZone(reverse, "Primary")
			s.must(s.Add(technitium.Record{Name: "1." + reverse, Type: "PTR", Value: www}))
			if seed%2 == 0 {
				s.AddZone(lab, "Primary")
				for _, r := range randomZone(dice).Records {
					s.must(s.Add(technitium.Record{Name: r.Name, Type: r.Type, Value: r.Value, TTL: r.TTL, Priority: r.Priority, Comments: pick(dice, "", "theirs")}))
				}
			}
			foreign := s.Records()
			for step := range 6 {
				planned, writes := randomZone(dice), s.Writes()
				// The zone itself is made in the first step.
				if step > 0 && dice.IntN(3) == 0 {
					s.DownAfter(1 + dice.IntN(3))
				}
				err := s.apply(planned)
				s.SetDown(false)
				switch _, clashes := errors.AsType[spec.Problems](err); {
				case err == nil:
					applied++
					s.serves(planned, foreign)
				case !clashes:
					crashed++
					fails(t, err, "doesn't answer")
				case s.Writes() > writes:
					t.Fatal("wrote before: ", err)
				default:
					refused++
				}
				for _, r := range foreign {
					if !slices.Contains(s.Records(), r) {
						t.Fatalf("%v was changed: %v", r, s.Records())
					}
				}
			}
			if s.remove(lab); !slices.Equal(s.Records(), foreign) {
				t.Fatalf("left %v of %v", s.Records(), foreign)
			}
		})
	}
	if min(applied, refused, crashed) < 30 {
		t.Errorf("only %d applies, %d refusals and %d crashes", applied, refused, crashed)
	}
}

func (s site) serves(planned plan.Zone, foreign []technitium.Record) {
	s.t.Helper()
	rest := s.Records()
	for _, want := range planned.Records {
		i := slices.IndexFunc(rest, func(r technitium.Record) bool {
			return r.Name == want.Name && r.Type == want.Type && r.Value == want.Value && r.Priority == want.Priority && (want.TTL == 0 || r.TTL == want.TTL)
		})
		if i < 0 {
			s.t.Fatalf("%v is not in %v", want, rest)
		}
		rest = slices.Delete(rest, i, i+1)
	}
	for _, r := range rest {
		if !slices.Contains(foreign, r) && r.Value != "dns-server" && r.Value != "k3svm owner12345" {
			s.t.Fatalf("%v is left over", r)
		}
	}
}
