package dns_test

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/dns"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

const lab, www, reverse = "lab.net", "www.lab.net", "0.0.10.in-addr.arpa"

type site struct {
	*technitium.Server
	ours *dns.Server
	t    *testing.T
	made map[string][]plan.Record
}

func connect(t *testing.T, url string, token secret.Text, owner string) *dns.Server {
	t.Helper()
	server, err := dns.New(plan.Technitium{Service: plan.Service{Endpoint: url + "/api"}, Token: spec.Credential{Value: token}}, owner)
	if err != nil {
		t.Fatal(err)
	}
	return server
}

func start(t *testing.T) site {
	server := technitium.Start(t)
	return site{server, connect(t, server.URL, technitium.Token, "owner12345"), t, map[string][]plan.Record{}}
}

func (s site) must(err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatal(err)
	}
}

func (s site) remembered(zone plan.Zone) dns.Zone {
	return dns.Zone{Zone: zone, Made: s.made[zone.Name]}
}

// apply also holds that a success leaves nothing more to do.
func (s site) apply(zone plan.Zone) error {
	s.t.Helper()
	applied, err := s.ours.Apply(s.t.Context(), s.remembered(zone))
	if err != nil {
		return err
	}
	s.made[zone.Name] = applied.Made
	if drift, clashes, err := s.ours.Inspect(s.t.Context(), s.remembered(zone)); len(drift)+len(clashes) > 0 || err != nil {
		s.t.Fatalf("after an apply: %v %v %v\n%v", drift, clashes, err, s.Records())
	}
	return nil
}

func (s site) remove(name string) {
	s.t.Helper()
	s.must(s.ours.Remove(s.t.Context(), s.remembered(plan.Zone{Name: name})))
}

func (s site) answers(name, recordType string, want ...string) {
	s.t.Helper()
	if got := s.Lookup(name, recordType); !slices.Equal(got, want) {
		s.t.Fatalf("%s %s is %v, want %v", name, recordType, got, want)
	}
}

func record(name, recordType, value string) plan.Record {
	return plan.Record{Name: name, Type: recordType, Value: value}
}

func zone(name string, records ...plan.Record) plan.Zone {
	return plan.Zone{Name: name, Records: records}
}

func fails(t *testing.T, err error, words string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) || strings.Contains(err.Error(), technitium.Token) {
		t.Fatalf("got %v, want an error with %q and no token", err, words)
	}
}

func TestClashesAreFoundBeforeAnyWrite(t *testing.T) {
	a, timed := record(www, "A", "10.0.0.1"), plan.Record{Name: www, Type: "TXT", Value: "ours", TTL: 60}
	for words, c := range map[string]struct {
		theirs technitium.Record
		ours   plan.Zone
	}{
		"www.lab.net A 10.0.0.1 clashes with www.lab.net A 10.0.0.2": {technitium.Record{Name: www, Type: "A", Value: "10.0.0.2"}, zone(lab, a)},
		"clashes with www.lab.net CNAME x.org":                       {technitium.Record{Name: www, Type: "CNAME", Value: "x.org"}, zone(lab, a)},
		`CNAME x.org clashes with www.lab.net TXT "t"`:               {technitium.Record{Name: www, Type: "TXT", Value: "t"}, zone(lab, record(www, "CNAME", "x.org"))},
		"Leave out ttl, or set it to 3600":                           {technitium.Record{Name: www, Type: "TXT", Value: "t"}, zone(lab, timed)},
		"but disabled":                                               {technitium.Record{Name: www, Type: "A", Value: "10.0.0.1", Disabled: true}, zone(lab, a)},
		"a new zone k8s.lab.net would hide a.k8s.lab.net":            {technitium.Record{Name: "a.k8s.lab.net", Type: "A", Value: "10.0.0.2"}, zone("k8s.lab.net")},
		"is a Primary zone on the server, not a Forwarder zone":      {technitium.Record{Name: lab, Type: "DNSKEY", Value: "key"}, plan.Zone{Name: lab, Forwarder: "10.8.0.1"}},
	} {
		s := start(t)
		s.AddZone(lab, "Primary")
		s.must(s.Add(c.theirs))
		drift, clashes, err := s.ours.Inspect(t.Context(), dns.Zone{Zone: c.ours})
		s.must(err)
		fails(t, clashes.Err(), words)
		if fails(t, s.apply(c.ours), words); s.Writes() > 0 || len(drift) == 0 {
			t.Errorf("%s: %d writes, drift %v", words, s.Writes(), drift)
		}
	}
}

func TestDeletingAnARecordLeavesSomeoneElsesPTR(t *testing.T) {
	s := start(t)
	s.AddZone(reverse, "Primary")
	s.must(s.Add(technitium.Record{Name: "1." + reverse, Type: "PTR", Value: www}))
	s.must(s.apply(zone(lab, record(www, "A", "10.0.0.1"))))
	s.must(s.apply(zone(reverse, record("1."+reverse, "PTR", www))))
	s.must(s.apply(zone(lab)))
	s.remove(reverse)
	s.answers(www, "A")
	s.answers("1."+reverse, "PTR", www)
}

func TestPTRsGoInAWiderReverseZoneThatExists(t *testing.T) {
	s := start(t)
	s.AddZone("10.in-addr.arpa", "Primary")
	before := s.Records()
	s.must(s.apply(zone(reverse, record("1."+reverse, "PTR", www))))
	s.must(s.apply(zone("1.0.10.in-addr.arpa", record("1.1.0.10.in-addr.arpa", "PTR", www))))
	s.remove("1.0.10.in-addr.arpa")
	s.answers("1."+reverse, "PTR", www)
	zones := s.Zones()
	if s.remove(reverse); len(zones) != 1 || !slices.Equal(s.Records(), before) {
		t.Fatal(zones, s.Records())
	}
}

func TestAZoneOfOursStaysWhileAnotherStackUsesIt(t *testing.T) {
	s := start(t)
	s.must(s.apply(zone(lab, record(www, "A", "10.0.0.1"))))
	_, err := connect(t, s.URL, technitium.Token, "other12345").Apply(t.Context(), dns.Zone{Zone: zone(lab, record("b."+lab, "A", "10.0.0.2"))})
	s.must(err)
	s.remove(lab)
	s.answers(www, "A")
	s.answers("_k3svm."+lab, "TXT")
	s.answers("b."+lab, "A", "10.0.0.2")
}

func TestEditsByHandAreUndone(t *testing.T) {
	alter := func(edit func(*technitium.Record)) func(site) { return func(s site) { s.Alter(www, "A", edit) } }
	for name, edit := range map[string]func(site){
		"deleted":        func(s site) { s.Delete(www, "A") },
		"zone deleted":   func(s site) { s.DeleteZone(lab) },
		"another value":  alter(func(r *technitium.Record) { r.Value = "10.0.0.9" }),
		"disabled":       alter(func(r *technitium.Record) { r.Disabled = true }),
		"TTL and no tag": alter(func(r *technitium.Record) { r.TTL, r.Comments = 5, "" }),
	} {
		s, planned := start(t), zone(lab, record(www, "A", "10.0.0.1"))
		s.must(s.apply(planned))
		before := s.Records()
		edit(s)
		drift, _, err := s.ours.Inspect(t.Context(), s.remembered(planned))
		s.must(err)
		if s.must(s.apply(planned)); len(drift) != 1 || !slices.Equal(s.Records(), before) {
			t.Errorf("%s: drift %v, then %v", name, drift, s.Records())
		}
	}
}

func TestARecordThatLostItsMarkToANeighbourIsStillOurs(t *testing.T) {
	s := start(t)
	s.must(s.apply(zone(lab, record(lab, "TXT", "ours"))))
	s.must(s.Add(technitium.Record{Name: lab, Type: "TXT", Value: "theirs", TTL: 60}))
	s.must(s.apply(zone(lab, record(lab, "TXT", "ours"))))
	s.remove(lab)
	s.answers(lab, "TXT", "theirs")
}

func TestAZoneChangesItsForwarderAndItsType(t *testing.T) {
	s := start(t)
	for _, forwarder := range []string{"10.8.0.1", "10.8.0.2:5353", "", "10.8.0.1"} {
		planned := plan.Zone{Name: lab, Forwarder: forwarder, Records: []plan.Record{record(www, "A", "10.0.0.1")}}
		s.must(s.apply(planned))
		s.answers(lab, "FWD", strings.Fields(forwarder)...)
		if s.answers(www, "A", "10.0.0.1"); !maps.Equal(s.Zones(), map[string]string{lab: planned.Type()}) {
			t.Fatal(s.Zones())
		}
	}
	if s.remove(lab); len(s.Zones()) > 0 {
		t.Fatal(s.Zones())
	}
}

func TestFailuresNameTheService(t *testing.T) {
	s := start(t)
	s.SetToken("another")
	fails(t, s.apply(zone(lab)), "Technitium DNS at "+s.URL+"/api doesn't accept the token")
	s.SetDown(true)
	fails(t, s.ours.Remove(t.Context(), dns.Zone{Zone: zone(lab)}), "Technitium DNS at "+s.URL+"/api doesn't answer")
	for words, handler := range map[string]http.HandlerFunc{
		"not its API's (HTTP 404)": http.NotFound,
		"redirects elsewhere":      func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, s.URL, http.StatusTemporaryRedirect) },
		"doesn't answer: HTTP 502": func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) },
		"list its zones: bad [secret]": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = w.Write([]byte(`{"status": "error", "errorMessage": "bad ` + technitium.Token + `"}`))
		},
	} {
		other := httptest.NewServer(handler)
		fails(t, connect(t, other.URL, technitium.Token, "").Ping(t.Context()), words)
		other.Close()
	}
}
