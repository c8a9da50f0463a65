package provider

import (
	"context"
	"errors"

	"github.com/k3svm/k3svm/internal/ipam"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/resources"
)

// addressBook is what the IPAM resources of one run share: one login.
type addressBook struct {
	run     *run
	servers once.Results[resources.Booked, *ipam.Server]
}

// server uses the way to IPAM that this run's plan gives, as run.driver does.
func (b *addressBook) server(booked resources.Booked) (*ipam.Server, error) {
	if approved := b.run.approved.Load(); approved != nil && approved.IPAM.PHPIPAM != nil {
		booked.Server = *approved.IPAM.PHPIPAM
	}
	return b.servers.Get(booked, func() (*ipam.Server, error) { return ipam.New(booked.Server, booked.Owner) })
}

func (b *addressBook) do(booked resources.Booked, work func(*ipam.Server) error) error {
	server, err := b.server(booked)
	if err != nil {
		return err
	}
	return work(server)
}

func bookedVerdict(state resources.BookedState) (verdict protocol.Verdict) {
	if state.Drifted {
		verdict.Outdated = []string{"drifted"}
	}
	return verdict
}

func (b *addressBook) subnet() protocol.Resource[resources.SubnetArgs, resources.BookedState] {
	type args = resources.SubnetArgs
	type state = resources.BookedState
	ensure := func(ctx context.Context, a args) error {
		return b.do(a.Booked, func(s *ipam.Server) error { return s.EnsureSubnet(ctx, a.Subnet) })
	}
	return protocol.Resource[args, state]{
		Token:       resources.Subnet,
		Description: "A subnet in IPAM. One that is already there is used as it is, and one that holds anything is never deleted.",
		Volatile:    []string{"drifted"},
		Create:      creating[state](ensure),
		Review: func(_ context.Context, c protocol.Change[args, state]) (_ protocol.Verdict, err error) {
			// A run with an unchanged plan has no preflight to find that a credential is missing.
			if !c.Unknown {
				_, err = b.server(c.New.Booked)
			}
			return bookedVerdict(c.State), err
		},
		Update: updating[state](ensure),
		Read: func(ctx context.Context, stored protocol.Stored[args, state]) (*state, error) {
			var has bool
			err := b.do(stored.Args.Booked, func(s *ipam.Server) (err error) {
				has, err = s.HasSubnet(ctx, stored.Args.Subnet)
				return err
			})
			return &state{Drifted: !has}, err
		},
		Delete: func(ctx context.Context, stored protocol.Stored[args, state]) error {
			// A replacement is the same subnet.
			if stored.Declared {
				return nil
			}
			return b.do(stored.Args.Booked, func(s *ipam.Server) error { return s.RemoveSubnet(ctx, stored.Args.CIDR) })
		},
	}
}

func (b *addressBook) reservation() protocol.Resource[resources.ReservationArgs, resources.BookedState] {
	type args = resources.ReservationArgs
	type state = resources.BookedState
	reserve := func(ctx context.Context, a args) (begun bool, err error) {
		err = b.do(a.Booked, func(s *ipam.Server) error {
			begun, err = s.Reserve(ctx, a.Reservation)
			return err
		})
		return begun, err
	}
	return protocol.Resource[args, state]{
		Token:       resources.Reservation,
		Description: "An address or a range in IPAM, registered before its first use and released after its last.",
		Volatile:    []string{"drifted"},
		Create: func(ctx context.Context, a args) (string, state, error) {
			begun, err := reserve(ctx, a)
			return idIf(begun), state{}, err
		},
		Review: func(ctx context.Context, c protocol.Change[args, state]) (_ protocol.Verdict, err error) {
			if c.State.Drifted && !c.Unknown {
				err = b.do(c.New.Booked, func(s *ipam.Server) error {
					_, taken, err := s.Inspect(ctx, c.New.Reservation)
					return errors.Join(err, taken.Err())
				})
			}
			return bookedVerdict(c.State), err
		},
		Update: updating[state](func(ctx context.Context, a args) error {
			_, err := reserve(ctx, a)
			return err
		}),
		Read: func(ctx context.Context, stored protocol.Stored[args, state]) (*state, error) {
			var seen state
			err := b.do(stored.Args.Booked, func(s *ipam.Server) error {
				outdated, _, err := s.Inspect(ctx, stored.Args.Reservation)
				seen.Drifted = len(outdated) > 0
				return err
			})
			return &seen, err
		},
		Delete: func(ctx context.Context, stored protocol.Stored[args, state]) error {
			// A range that was resized is a new resource, which has taken over the addresses that both have.
			var kept []plan.Reservation
			if approved := b.run.approved.Load(); approved != nil && approved.IPAM.PHPIPAM != nil {
				kept = approved.Reservations()
			}
			return b.do(stored.Args.Booked, func(s *ipam.Server) error { return s.Release(ctx, stored.Args.Reservation, kept) })
		},
	}
}
