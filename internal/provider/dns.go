package provider

import (
	"context"
	"errors"
	"time"

	"github.com/k3svm/k3svm/internal/dns"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/webapi"
)

// services are the resources on the site's DNS server and in its IPAM.
func (r *run) services() []protocol.Handler {
	z, b := &zones{run: r}, &addressBook{run: r}
	return []protocol.Handler{guarded(r, z.zone()), guarded(r, b.subnet()), guarded(r, b.reservation())}
}

// zones is what the zones of one run share.
type zones struct {
	run *run
	// turns lets one zone be written at a time, since each looks at the zone around it.
	turns once.Locks[resources.None]
}

type (
	storedZone = protocol.Stored[resources.ZoneArgs, resources.ZoneState]
	zoneChange = protocol.Change[resources.ZoneArgs, resources.ZoneState]
)

func (z *zones) zone() protocol.Resource[resources.ZoneArgs, resources.ZoneState] {
	type state = resources.ZoneState
	return protocol.Resource[resources.ZoneArgs, state]{
		Token:       resources.Zone,
		Description: "A DNS zone and the stack's records in it. Others' records are never changed, and a zone that holds any is never deleted.",
		Volatile:    []string{"made", "drift"},
		Create: func(ctx context.Context, a resources.ZoneArgs) (string, state, error) {
			applied, err := z.apply(ctx, a, dns.Zone{Zone: a.Zone})
			return idIf(applied.Begun), state{Made: applied.Made}, err
		},
		Review: reviewZone,
		Update: func(ctx context.Context, c zoneChange) (state, error) {
			applied, err := z.apply(ctx, c.New, nextZone(c))
			return state{Made: applied.Made}, err
		},
		// A zone that is gone is drift too, so that a refresh drops nothing from the state.
		Read: func(ctx context.Context, s storedZone) (*state, error) {
			server, err := z.server(s.Args)
			if err == nil {
				s.State.Drift, _, err = server.Inspect(ctx, dns.Zone{Zone: s.Args.Zone, Made: s.State.Made})
			}
			return &s.State, err
		},
		Delete: z.remove,
	}
}

// idIf records a resource that a failed Create has begun, so that a destroy removes it.
func idIf(begun bool) string {
	if begun {
		return newID()
	}
	return ""
}

// server uses the way to the server that this run's plan gives, as run.driver does.
func (z *zones) server(a resources.ZoneArgs) (*dns.Server, error) {
	if approved := z.run.approved.Load(); approved != nil && approved.DNS.Technitium != nil {
		a.Server = *approved.DNS.Technitium
	}
	return dns.New(a.Server, a.Owner)
}

// nextZone trusts only marks at a new endpoint, which may be another server.
func nextZone(c zoneChange) dns.Zone {
	if c.New.Server.Endpoint != c.Args.Server.Endpoint {
		return dns.Zone{Zone: c.New.Zone}
	}
	return dns.Zone{Zone: c.New.Zone, Made: c.State.Made}
}

// reviewZone covers a run with an unchanged plan, which has no preflight.
func reviewZone(ctx context.Context, c zoneChange) (protocol.Verdict, error) {
	var verdict protocol.Verdict
	if len(c.State.Drift) > 0 {
		verdict.Outdated = []string{"records"}
	}
	if c.Unknown {
		return verdict, nil
	}
	server, err := dns.New(c.New.Server, c.New.Owner)
	if err != nil || len(c.State.Drift) == 0 {
		return verdict, err
	}
	_, clashes, err := server.Inspect(ctx, nextZone(c))
	if errors.Is(err, webapi.ErrDown) && c.New.Wait > 0 {
		return verdict, nil
	}
	return verdict, errors.Join(err, clashes.Err())
}

func (z *zones) apply(ctx context.Context, a resources.ZoneArgs, zone dns.Zone) (dns.Applied, error) {
	server, err := z.server(a)
	if err == nil && a.Wait > 0 {
		err = progress.Wait(ctx, "the DNS server", time.Duration(a.Wait), func(ctx context.Context) error {
			err := server.Ping(ctx)
			if err != nil && !errors.Is(err, webapi.ErrDown) {
				return progress.Final(err)
			}
			return err
		})
	}
	if err != nil {
		return dns.Applied{}, err
	}
	unlock, err := z.turns.Lock(ctx, resources.None{})
	if err != nil {
		return dns.Applied{}, err
	}
	defer unlock()
	return server.Apply(ctx, zone)
}

func (z *zones) remove(ctx context.Context, s storedZone) error {
	// A replacement has the same records.
	if s.Declared {
		return nil
	}
	server, err := z.server(s.Args)
	if err != nil {
		return err
	}
	unlock, err := z.turns.Lock(ctx, resources.None{})
	if err != nil {
		return err
	}
	defer unlock()
	return server.Remove(ctx, dns.Zone{Zone: s.Args.Zone, Made: s.State.Made})
}
