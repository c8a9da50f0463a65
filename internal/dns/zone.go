package dns

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/webapi"
)

// Inspect names what Apply would change, and lists what stands in its way. It changes nothing.
func (s *Server) Inspect(ctx context.Context, zone Zone) (drift []string, clashes spec.Problems, _ error) {
	found, err := s.survey(ctx, zone)
	if err != nil {
		return nil, nil, err
	}
	e := found.edits(zone)
	if found.needsZone(zone) || len(e.clashes) > 0 && len(e.additions) == 0 {
		drift = append(drift, zone.Name)
	}
	for _, record := range e.removals {
		drift = append(drift, record.Name+" "+record.Type)
	}
	for _, record := range e.additions {
		drift = append(drift, record.Name+" "+record.Type)
	}
	slices.Sort(drift)
	return slices.Compact(drift), e.clashes, nil
}

// Applied is the outcome of Apply.
type Applied struct {
	// Made are the stack's own records in the zone.
	Made []plan.Record
	// Begun is set once anything may have been written, so that a failure leaves something to remove.
	Begun bool
}

// Apply makes the zone if it is missing, and the stack's records in it what the plan says. It can be run again after any failure.
func (s *Server) Apply(ctx context.Context, zone Zone) (result Applied, _ error) {
	found, err := s.survey(ctx, zone)
	if err != nil {
		return result, err
	}
	e := found.edits(zone)
	if len(e.clashes) == 0 && found.needsZone(zone) {
		result.Begun = true
		if found, err = s.makeZone(ctx, zone, found); err != nil {
			return result, err
		}
		e = found.edits(zone)
	}
	if len(e.clashes) > 0 {
		return result, fmt.Errorf("%s has records or zones in the way:\n%w", s.api, e.clashes.Err())
	}
	result.Begun = true
	if err := s.edit(ctx, found.home.Name, s.mark(zone.Name), e); err != nil {
		return result, err
	}
	found, err = s.survey(ctx, zone)
	for _, record := range found.ours {
		result.Made = append(result.Made, record.Record)
	}
	return result, err
}

func (s *Server) edit(ctx context.Context, home, mark string, e edits) error {
	for _, record := range e.removals {
		if err := s.remove(ctx, home, record, mark); err != nil {
			return err
		}
	}
	for _, record := range e.additions {
		if err := s.add(ctx, home, record, mark); err != nil {
			return err
		}
	}
	return nil
}

func (s *Server) makeZone(ctx context.Context, zone Zone, old survey) (survey, error) {
	if old.home.Name != "" {
		if err := s.deleteZone(ctx, zone.Name); err != nil {
			return old, err
		}
	}
	params := url.Values{"zone": {zone.Name}, "type": {zone.Type()}}
	if zone.Forwarder != "" {
		params.Set("forwarder", zone.Forwarder)
	}
	// A zone without its mark would be taken for someone else's, so neither Ctrl-C nor a lost answer parts the two.
	steady := context.WithoutCancel(ctx)
	err := s.write(steady, "make zone "+zone.Name, "create", params)
	if errors.Is(err, webapi.ErrDown) {
		if found, again := s.survey(steady, zone); again == nil && found.home.Name == zone.Name {
			err = nil
		}
	}
	if err == nil {
		err = s.add(steady, zone.Name, addition{Record: s.zoneMark(zone.Name)}, s.mark(zone.Name))
	}
	if err != nil {
		return old, err
	}
	return s.survey(ctx, zone)
}

func (s *Server) deleteZone(ctx context.Context, name string) error {
	return unless("No such zone was found", s.write(ctx, "delete zone "+name, "delete", url.Values{"zone": {name}}))
}

// Remove takes the stack's records away, and the zone too if the stack made it and it holds no others.
func (s *Server) Remove(ctx context.Context, zone Zone) error {
	found, err := s.survey(ctx, zone)
	switch {
	case err != nil:
		return err
	case found.isDisposable():
		return s.deleteZone(ctx, zone.Name)
	case found.isOurs:
		progress.Warn(ctx, "Zone %s stays on %s, since it holds records that this stack didn't make, such as %s.", zone.Name, s.api, found.foreign[0])
		// Those who still use the zone need its forwarder.
		found.ours = slices.DeleteFunc(found.ours, func(h held) bool { return h.Type == recordFWD })
		found.ours = append(found.ours, held{Record: s.zoneMark(zone.Name)})
	}
	return s.edit(ctx, found.home.Name, s.mark(zone.Name), edits{removals: found.ours})
}
