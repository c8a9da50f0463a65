package provider

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/tests/standins/technitium"
)

// serviceLife takes one resource through the engine's steps, with its inputs and outputs stored as the state has them.
type serviceLife[A, S any] struct {
	t *testing.T
	// in gives the resource as a new run serves it.
	in     func(*run) protocol.Resource[A, S]
	stored protocol.Stored[A, S]
}

func (l *serviceLife[A, S]) must(err error) {
	l.t.Helper()
	if err != nil {
		l.t.Fatal(err)
	}
}

func (l *serviceLife[A, S]) fails(err error, words string) {
	l.t.Helper()
	if err == nil || !strings.Contains(err.Error(), words) {
		l.t.Fatalf("got %v, want an error with %q", err, words)
	}
}

func (l *serviceLife[A, S]) store(args A, state S) {
	var err error
	l.stored.Args, err = props.Decode[A](props.Encode(args))
	l.must(err)
	l.stored.State, err = props.Decode[S](props.Encode(state))
	l.must(err)
}

func (l *serviceLife[A, S]) create(args A) error {
	id, state, err := l.in(&run{}).Create(l.t.Context(), args)
	l.stored.ID = id
	l.store(args, state)
	return err
}

// refreshAndUp reports whether there was anything to update.
func (l *serviceLife[A, S]) refreshAndUp() (bool, error) {
	resource := l.in(&run{})
	state, err := resource.Read(l.t.Context(), l.stored)
	if err != nil {
		return false, err
	}
	l.store(l.stored.Args, *state)
	change := protocol.Change[A, S]{Stored: l.stored, New: l.stored.Args}
	verdict, err := resource.Review(l.t.Context(), change)
	if err != nil || len(verdict.Outdated) == 0 {
		return false, err
	}
	updated, err := resource.Update(l.t.Context(), change)
	l.store(change.New, updated)
	return true, err
}

func (l *serviceLife[A, S]) updates(want bool) {
	l.t.Helper()
	if got, err := l.refreshAndUp(); got != want || err != nil {
		l.t.Fatalf("updated: %t, %v", got, err)
	}
}

func (l *serviceLife[A, S]) refuses(words string) {
	l.t.Helper()
	updated, err := l.refreshAndUp()
	if l.fails(err, words); updated {
		l.t.Fatal("only the update found: ", err)
	}
}

func (l *serviceLife[A, S]) deleteUnder(p *plan.Plan) error {
	r := &run{}
	r.approved.Store(p)
	return l.in(r).Delete(l.t.Context(), l.stored)
}

func startZone(t *testing.T) (*technitium.Server, *serviceLife[resources.ZoneArgs, resources.ZoneState], resources.ZoneArgs) {
	server := technitium.Start(t)
	t.Setenv("DNS_TOKEN", technitium.Token)
	life := &serviceLife[resources.ZoneArgs, resources.ZoneState]{t: t, in: func(r *run) protocol.Resource[resources.ZoneArgs, resources.ZoneState] {
		return (&zones{run: r}).zone()
	}}
	return server, life, resources.ZoneArgs{
		Owned:  resources.Owned{Owner: "owner12345"},
		Zone:   plan.Zone{Name: "lab.net", Records: []plan.Record{{Name: "www.lab.net", Type: "A", Value: "10.0.0.1"}}},
		Server: plan.Technitium{Service: plan.Service{Endpoint: server.URL + "/api"}, Token: spec.Credential{Env: "DNS_TOKEN"}},
	}
}

func TestAZonesLife(t *testing.T) {
	server, life, args := startZone(t)
	life.must(life.create(args))
	life.updates(false)

	server.Delete("www.lab.net", "A")
	life.must(server.Add(technitium.Record{Name: "www.lab.net", Type: "A", Value: "10.0.0.2"}))
	life.refuses("clashes with www.lab.net A 10.0.0.2")
	server.Delete("www.lab.net", "A")
	life.updates(true)
	life.updates(false)

	server.SetDown(true)
	life.refuses("Technitium DNS at")
	life.fails(life.deleteUnder(nil), "Technitium DNS at")
	server.SetDown(false)

	life.stored.Declared = true
	life.must(life.deleteUnder(nil))
	if got := server.Lookup("www.lab.net", "A"); !slices.Equal(got, []string{"10.0.0.1"}) {
		t.Fatal("a replacement left ", got)
	}
	life.stored.Declared = false
	server.SetToken("rotated")
	args.Server.Token = spec.Credential{Value: "rotated"}
	if life.must(life.deleteUnder(&plan.Plan{DNS: plan.DNS{Technitium: &args.Server}})); len(server.Zones()) > 0 {
		t.Fatal(server.Zones())
	}
}

func TestAZoneWaitsForAGuestButNotForever(t *testing.T) {
	server, life, args := startZone(t)
	server.SetDown(true)
	args.Wait = plan.Duration(time.Second)
	if life.fails(life.create(args), "gave up after 1s of waiting for the DNS server: Technitium DNS at"); life.stored.ID != "" {
		t.Error("a zone that was never begun would block a destroy")
	}
	args.Wait = plan.Duration(time.Minute)
	time.AfterFunc(200*time.Millisecond, func() { server.SetDown(false) })
	life.must(life.create(args))
	server.SetToken("rotated")
	life.fails(life.create(args), "doesn't accept the token")
}

func TestAHalfMadeZoneCanBeDestroyed(t *testing.T) {
	server, life, args := startZone(t)
	server.DownAfter(3)
	life.fails(life.create(args), "doesn't answer")
	server.SetDown(false)
	if life.must(life.deleteUnder(nil)); life.stored.ID == "" || len(server.Zones()) > 0 {
		t.Fatal(life.stored.ID, server.Zones())
	}
}
