package preflight

import (
	"context"
	"errors"
	"reflect"
	"slices"

	"github.com/k3svm/k3svm/internal/dns"
	"github.com/k3svm/k3svm/internal/ipam"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/webapi"
)

// serviceChecks asks the DNS server and IPAM about what is new to them. An edit that concerns neither needs neither to be up.
func serviceChecks(owner string, before, after plan.Plan) (checks []check) {
	if server := after.DNS.Technitium; server != nil {
		checks = append(checks, serviceCheck(server.Path(), func(ctx context.Context) (spec.Problems, error) { return checkZones(ctx, owner, before, after) }))
	}
	if server := after.IPAM.PHPIPAM; server != nil {
		checks = append(checks, serviceCheck(server.Path(), func(ctx context.Context) (spec.Problems, error) { return checkIPAM(ctx, owner, before, after) }))
	}
	return checks
}

func serviceCheck(at spec.Path, ask func(context.Context) (spec.Problems, error)) check {
	return func(ctx context.Context) spec.Problems {
		problems, err := ask(ctx)
		switch found, ok := errors.AsType[spec.Problems](err); {
		case ok:
			problems = append(problems, found...)
		case errors.Is(err, webapi.ErrDown):
			problems.Add(at.Key("endpoint"), err.Error()+".", "Start the server, or correct its endpoint.")
		case err != nil:
			problems.Add(at, err.Error()+".", "Correct this block, or the server's settings.")
		}
		return problems
	}
}

func checkZones(ctx context.Context, owner string, before, after plan.Plan) (problems spec.Problems, _ error) {
	server, err := dns.New(*after.DNS.Technitium, owner)
	if err != nil {
		return nil, err
	}
	if before.DNS.Technitium == nil {
		before.DNS.Zones = nil
	}
	for name, zone := range plan.Sorted(after.DNS.Zones) {
		old := before.DNS.Zones[name]
		if reflect.DeepEqual(old, zone) && reflect.DeepEqual(before.DNS.Technitium, after.DNS.Technitium) {
			continue
		}
		_, clashes, err := server.Inspect(ctx, dns.Zone{Zone: zone, Made: old.Records})
		if errors.Is(err, webapi.ErrDown) && after.DNSServerIsGuest() {
			progress.Note(ctx, "%v. It is one of this stack's guests, so its zones are checked once the guests are up.", err)
			break
		} else if err != nil {
			return problems, err
		}
		problems = append(problems, clashes...)
	}
	return problems, nil
}

func checkIPAM(ctx context.Context, owner string, before, after plan.Plan) (problems spec.Problems, _ error) {
	server, err := ipam.New(*after.IPAM.PHPIPAM, owner)
	if err != nil {
		return nil, err
	}
	if !reflect.DeepEqual(before.IPAM.PHPIPAM, after.IPAM.PHPIPAM) {
		before = plan.Plan{}
	}
	oldSubnets, oldReservations := before.IPAMSubnets(), before.Reservations()
	changed := slices.DeleteFunc(after.Reservations(), func(r plan.Reservation) bool { return slices.Contains(oldReservations, r) })
	for _, subnet := range after.IPAMSubnets() {
		if slices.Contains(oldSubnets, subnet) && !slices.ContainsFunc(changed, func(r plan.Reservation) bool { return r.Subnet == subnet.CIDR }) {
			continue
		}
		found, err := server.Check(ctx, subnet, changed)
		if problems = append(problems, found...); err != nil {
			return problems, err
		}
	}
	return problems, nil
}
