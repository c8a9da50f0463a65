package ipam

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
)

// longestDescription is the width of an address's column. The database refuses more.
const longestDescription = 64

// entry is an address in IPAM.
type entry struct {
	ID, Tag               number
	IP                    netip.Addr
	Hostname, Description string
}

type book map[netip.Addr]entry

func (s *Server) entries(ctx context.Context, n subnet) (book, error) {
	entries, err := list[entry](ctx, s, "the addresses in "+n.cidr().String(), fmt.Sprintf("subnets/%d/addresses", n.ID))
	b := book{}
	for _, e := range entries {
		b[e.IP] = e
	}
	return b, err
}

// open returns nil and no addresses if IPAM lacks the subnet.
func (s *Server) open(ctx context.Context, cidr netip.Prefix) (*subnet, book, error) {
	n, err := s.find(ctx, cidr)
	if n == nil {
		return nil, nil, err
	}
	b, err := s.entries(ctx, *n)
	return n, b, err
}

func (s *Server) describe(r plan.Reservation) string {
	return fmt.Sprintf("%.*s %s", longestDescription-1-len(s.mark()), r.Description, s.mark())
}

// compare lists the addresses that IPAM doesn't show as planned, and names the first that someone else has.
func (s *Server) compare(r plan.Reservation, b book) (outdated []netip.Addr, taken spec.Problems) {
	for address := range r.Addresses() {
		e, listed := b[address]
		if e.Hostname != r.Hostname || e.Description != s.describe(r) {
			outdated = append(outdated, address)
		}
		if listed && !s.owns(e.Description) && len(taken) == 0 {
			holder := cmp.Or(strings.TrimSpace(e.Hostname+" "+e.Description), "someone else")
			taken.Add(cmp.Or(r.Path, spec.Root("ipam")), fmt.Sprintf("%s, for %s, is given to %q in %s.", address, r.Description, s.api.Quote(holder), s.api),
				"Choose another address, or delete that one in phpIPAM.")
		}
	}
	return outdated, taken
}

// Inspect lists the addresses that Reserve would write, and any that someone else has. It changes nothing.
func (s *Server) Inspect(ctx context.Context, r plan.Reservation) (outdated []netip.Addr, taken spec.Problems, _ error) {
	_, b, err := s.open(ctx, r.Subnet)
	if err != nil {
		return nil, nil, err
	}
	outdated, taken = s.compare(r, b)
	return outdated, taken, nil
}

// Check finds what stands in the way of a subnet and of those reservations that lie in it. It changes nothing.
func (s *Server) Check(ctx context.Context, wanted plan.PlacedSubnet, reservations []plan.Reservation) (problems spec.Problems, _ error) {
	n, b, err := s.open(ctx, wanted.CIDR)
	if n == nil && err == nil {
		// Until the subnet is made, its addresses may be listed in the one around it.
		var at place
		if at, err = s.placeFor(ctx, wanted); at.parent != nil {
			b, err = s.entries(ctx, *at.parent)
		}
	}
	if found, ok := errors.AsType[spec.Problems](err); ok {
		return found, nil
	}
	for _, r := range reservations {
		if r.Subnet == wanted.CIDR {
			_, taken := s.compare(r, b)
			problems = append(problems, taken...)
		}
	}
	return problems, err
}

// Reserve registers the addresses. It can be run again after any failure. begun is set once anything may have been written.
func (s *Server) Reserve(ctx context.Context, r plan.Reservation) (begun bool, _ error) {
	n, b, err := s.open(ctx, r.Subnet)
	if err != nil {
		return false, err
	} else if n == nil {
		return false, fmt.Errorf("%s no longer has subnet %s: run `pulumi up --refresh`", s.api, r.Subnet)
	}
	outdated, taken := s.compare(r, b)
	if len(taken) > 0 {
		return false, taken
	}
	for _, address := range outdated {
		method, path, values := http.MethodPost, "addresses", fields{"hostname": r.Hostname, "description": s.describe(r)}
		if e, listed := b[address]; !listed {
			values["subnetId"], values["ip"] = fmt.Sprint(n.ID), address.String()
		} else if method, path = http.MethodPatch, fmt.Sprint("addresses/", e.ID); e.Tag != 0 {
			values["tag"] = fmt.Sprint(e.Tag) // An update that leaves it out resets it.
		}
		if err := s.write(ctx, "register "+address.String(), method, path, values); err != nil {
			return true, err
		}
	}
	return true, nil
}

// Release deletes those of the addresses that are the stack's, in any section, but for those that a kept reservation has.
func (s *Server) Release(ctx context.Context, r plan.Reservation, kept []plan.Reservation) error {
	matches, err := s.subnetsAt(ctx, r.Subnet)
	if err != nil {
		return err
	}
	for _, n := range matches {
		b, err := s.entries(ctx, n)
		if err != nil {
			return err
		}
		for address := range r.Addresses() {
			isKept := slices.ContainsFunc(kept, func(k plan.Reservation) bool { return k.Subnet == r.Subnet && k.Contains(address) })
			if e := b[address]; s.owns(e.Description) && !isKept {
				if err := s.write(ctx, "release "+address.String(), http.MethodDelete, fmt.Sprint("addresses/", e.ID), nil); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
