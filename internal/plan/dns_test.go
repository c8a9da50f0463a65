package plan_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// withDNSBlock gives the base a domain, one server, no workers, and these lines as site:dns.
func withDNSBlock(lines ...string) []string {
	return []string{
		"cidr: 10.73.0.0/24", "cidr: 10.73.0.0/24\n      domain: lab.net", "count: 3", "count: 1", "count: 2", "count: 0",
		"", "  site:dns:\n    " + strings.Join(lines, "\n    "),
	}
}

func zoneListing(p plan.Plan) string {
	var text strings.Builder
	for name, zone := range plan.Sorted(p.DNS.Zones) {
		fmt.Fprintln(&text, strings.TrimSpace(name+" "+zone.Forwarder))
		for _, record := range zone.Records {
			fmt.Fprintln(&text, " ", record, record.TTL)
		}
	}
	return text.String()
}

func TestZonesHoldAutomaticAndManualRecords(t *testing.T) {
	edits := withDNSBlock(
		"zones: {Example.ORG.: {}, corp.com: {type: forwarder, forwarder: 10.8.0.1}}", "records:",
		`- {zone: example.org., name: "@", type: mx, value: Mail.Example.org.}`,
		`- {zone: example.org, name: WWW, type: AAAA, value: "FD00:0::1"}`,
		`- {zone: example.org, name: www, type: AAAA, value: "fd00::2", ttl: 60}`,
		`- {zone: example.org, name: _dmarc, type: TXT, value: "v=DMARC1; p=none"}`,
		`- {zone: k8s.net, name: "*.apps.prod", type: CNAME, value: "@"}`,
	)
	got := zoneListing(mustLoad(t, append(edits, inCluster("domain: k8s.net\n      ingressAddress: 10.73.0.19")...)...))
	if want := `0.73.10.in-addr.arpa
  10.0.73.10.in-addr.arpa PTR api.prod.k8s.net 0
  11.0.73.10.in-addr.arpa PTR prod-cp-1.k8s.net 0
corp.com 10.8.0.1
example.org
  _dmarc.example.org TXT "v=DMARC1; p=none" 0
  example.org MX 10 mail.example.org 0
  www.example.org AAAA fd00::1 60
  www.example.org AAAA fd00::2 60
k8s.net
  *.apps.prod.k8s.net CNAME k8s.net 0
  api.prod.k8s.net A 10.73.0.10 0
  prod-cp-1.k8s.net A 10.73.0.11 0
lab.net
`; got != want {
		t.Errorf("the zones are\n%s", got)
	}
}

func TestWithoutAnAPIAddressTheNameLeadsToTheFirstServer(t *testing.T) {
	got := zoneListing(mustLoad(t, append(withDNSBlock("zones: {prod.lab.net: {}}"), "apiAddress", "ingressAddress")...))
	if want := `0.73.10.in-addr.arpa
  11.0.73.10.in-addr.arpa PTR prod-cp-1.lab.net 0
lab.net
  prod-cp-1.lab.net A 10.73.0.11 0
prod.lab.net
  *.apps.prod.lab.net A 10.73.0.10 0
  api.prod.lab.net A 10.73.0.11 0
`; got != want {
		t.Errorf("the zones are\n%s", got)
	}
}

func TestDNSMistakes(t *testing.T) {
	const a = "{name: www, type: A, value: 10.0.0.1}"
	for _, c := range [][2]string{
		{"records: [{zone: lab.nte, name: a, type: A, value: 10.0.0.1}]", "records[0].zone: there is no zone \"lab.nte\".\n  Did you mean lab.net?"},
		{"records: [{name: www.lab.net., type: A, value: 10.0.0.1}]", "records[0].name: \"www.lab.net.\" already holds the zone, so the record would be www.lab.net.lab.net.\n  Write \"www\"."},
		{"records: [{name: www.other.org., type: A, value: 10.0.0.1}]", "outside zone lab.net"},
		{"records: [{name: a.*, type: A, value: 10.0.0.1}]", `records[0].name: "a.*" is not a DNS name.`},
		{"records: [{name: _k3svm, type: TXT, value: x}]", "where k3svm marks"},
		{"records: [{type: A, value: 10.0.0.1}]", "records[0].name: a value is required"},
		{"records: [{name: a, type: SRV, value: x}]", `records[0].type: "SRV" is not a type`},
		{"records: [{name: a, type: AAAA, value: 10.0.0.1}]", "is not an IPv6 address"},
		{"records: [{name: a, type: CNAME, value: 10.0.0.1}]", "is an address, where a name belongs"},
		{"records: [{name: a, type: CNAME, value: www}]", "Write www.lab.net."},
		{"records: [{name: a, type: CNAME, value: a.lab.net}]", "would point at itself"},
		{"records: [{name: '@', type: CNAME, value: a.org}]", "a CNAME can't stand at lab.net"},
		{"records: [{name: a, type: MX, value: 10 a.org}]", "goes in priority"},
		{`records: [{name: a, type: TXT, value: '"x"'}]`, "a zone file's quotes"},
		{"records: [{name: a, type: TXT, value: x, priority: 1}]", "only an MX record has a priority"},
		{"records: [{name: a, type: TXT, value: x, ttl: 0}]", "records[0].ttl: 0 is out of range"},
		{"records: [" + a + ", {name: WWW, type: a, value: 10.0.0.1}]", "records[1]: www.lab.net A 10.0.0.1 is also declared by site:dns.records[0]."},
		{"records: [" + a + ", {name: www, type: CNAME, value: a.org}]", "a CNAME must be alone"},
		{"records: [{name: a, type: TXT, value: x, ttl: 5}, {name: a, type: TXT, value: z, ttl: 6}]", "records[1].ttl: 6 differs from the 5"},
		{"zones: {in.lab.net: {}}\n    records: [{zone: lab.net, name: a.in, type: TXT, value: x}]", `Set zone to in.lab.net and name to "a".`},
		{"zones: {a.org: {}, A.org.: {}}", "zone a.org is declared twice"},
		{"zones: {a.org: {type: Forwarder}}", `zones["a.org"].forwarder: a value is required`},
		{"zones: {a.org: {forwarder: 10.8.0.1}}", "Set type to Forwarder"},
		{"zones: {a.org: {type: Stub}}", "Write Primary or Forwarder."},
		{"technitium: {endpoint: 'http://10.0.0.3:5380'}", "technitium.token: a secret is required"},
		{"technitium: {endpoint: dns.lab.net, token: x}", "is not an http:// or https:// URL"},
		{"technitium: {endpoint: 'http://dns/?token=hunter2', token: x}", "not a plain URL"},
	} {
		_, err := load(edited(t, withDNSBlock(c[0])...))
		if err == nil || !strings.Contains(err.Error(), c[1]) || strings.Count(err.Error(), "\n") != 1 || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s gives:\n%v", c[0], err)
		}
	}
}

// Whether records are accepted, and the zones that they give, don't depend on their order.
func TestTheOrderOfRecordsMakesNoDifference(t *testing.T) {
	valid := 0
	for seed := range uint64(1000) {
		dice := rand.New(rand.NewPCG(seed, 0))
		records := make([]spec.Record, 1+dice.IntN(4))
		for i := range records {
			data := [][2]string{{"A", "10.0.0.1"}, {"A", "10.0.0.2"}, {"CNAME", "a.org"}, {"TXT", "x"}, {"MX", "a.org"}}[dice.IntN(5)]
			records[i] = spec.Record{Name: []string{"@", "a", "A", "*"}[dice.IntN(4)], Type: data[0], Value: data[1], TTL: []*int{nil, new(5), new(6)}[dice.IntN(3)]}
		}
		site := spec.Site{DNS: spec.DNS{Zones: map[string]spec.Zone{"lab.net": {}}, Records: records}}
		first, problems := plan.Resolve(site)
		dice.Shuffle(len(records), func(i, j int) { records[i], records[j] = records[j], records[i] })
		second, others := plan.Resolve(site)
		if len(problems)+len(others) == 0 && reflect.DeepEqual(first, second) {
			valid++
		} else if len(problems) == 0 || len(others) == 0 {
			t.Fatalf("seed %d: %v against %v\n%s%s", seed, problems, others, zoneListing(first), zoneListing(second))
		}
	}
	if valid < 300 {
		t.Errorf("only %d were valid", valid)
	}
}
