package ipam

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/spec"
)

type section struct {
	ID   number
	Name string
}

type subnet struct {
	ID, SectionID, Mask, IsFolder number
	Subnet, Description           string
}

// cidr is invalid for a folder.
func (n subnet) cidr() netip.Prefix {
	address, err := netip.ParseAddr(n.Subnet)
	if err != nil || n.IsFolder != 0 {
		return netip.Prefix{}
	}
	return netip.PrefixFrom(address, int(n.Mask))
}

func sectionProblem(config plan.PHPIPAM, what, fix string, sections []section) error {
	var names []string
	for _, s := range sections {
		names = append(names, strconv.Quote(s.Name))
	}
	if len(names) > 0 {
		fix += " The sections are " + strings.Join(names, ", ") + "."
	}
	return spec.Problems{{Path: config.Path().Key("section"), What: what, Fix: fix}}
}

// sections lists those that the config allows: the one that it names, or else all.
func (s *Server) sections(ctx context.Context) ([]section, error) {
	all, err := list[section](ctx, s, "its sections", "sections")
	if err != nil || s.config.Section == "" {
		return all, err
	}
	if i := slices.IndexFunc(all, func(sec section) bool { return strings.EqualFold(sec.Name, s.config.Section) }); i >= 0 {
		return all[i : i+1], nil
	}
	return nil, sectionProblem(s.config, fmt.Sprintf("%s has no section %q.", s.api, s.config.Section), "Name one that it has.", all)
}

func (s *Server) subnetsAt(ctx context.Context, cidr netip.Prefix) ([]subnet, error) {
	return list[subnet](ctx, s, "subnet "+cidr.String(), "subnets/cidr/"+cidr.String())
}

// find returns nil if IPAM lacks the subnet.
func (s *Server) find(ctx context.Context, cidr netip.Prefix) (*subnet, error) {
	matches, err := s.subnetsAt(ctx, cidr)
	if err != nil {
		return nil, err
	}
	var sections []section
	if s.config.Section != "" || len(matches) > 1 {
		if sections, err = s.sections(ctx); err != nil {
			return nil, err
		}
	}
	if s.config.Section != "" {
		matches = slices.DeleteFunc(matches, func(n subnet) bool { return n.SectionID != sections[0].ID })
	}
	switch len(matches) {
	case 0:
		return nil, nil
	case 1:
		return &matches[0], nil
	}
	return nil, sectionProblem(s.config, fmt.Sprintf("%s has %d subnets %s.", s.api, len(matches), cidr), "Name a section that has it once.", sections)
}

// place is where a new subnet goes. parent is nil for the top of the section.
type place struct {
	section number
	parent  *subnet
}

// placeFor nests a subnet in the smallest that holds it, as a section in strict mode demands.
func (s *Server) placeFor(ctx context.Context, wanted plan.PlacedSubnet) (place, error) {
	sections, err := s.sections(ctx)
	if err != nil {
		return place{}, err
	}
	var nested []place
	for _, sec := range sections {
		subnets, err := list[subnet](ctx, s, "section "+sec.Name, fmt.Sprintf("sections/%d/subnets", sec.ID))
		if err != nil {
			return place{}, err
		}
		var parent *subnet
		for _, n := range subnets {
			switch {
			case !n.cidr().Overlaps(wanted.CIDR):
			case int(n.Mask) >= wanted.CIDR.Bits():
				return place{}, spec.Problems{{
					Path: wanted.Path, What: fmt.Sprintf("%s lacks %s, and has %s inside it, in section %q.", s.api, wanted.CIDR, n.cidr(), sec.Name),
					Fix: "Make the subnet there yourself, or name another section.",
				}}
			case parent == nil || n.Mask > parent.Mask:
				parent = &n
			}
		}
		if parent != nil {
			nested = append(nested, place{sec.ID, parent})
		}
	}
	// Every installation starts with a section for IPv6.
	usable := slices.DeleteFunc(slices.Clone(sections), func(sec section) bool { return sec.Name == "IPv6" && len(sections) > 1 })
	switch {
	case len(nested) == 1:
		return nested[0], nil
	case len(nested) == 0 && len(usable) == 1:
		return place{section: usable[0].ID}, nil
	}
	return place{}, sectionProblem(s.config, fmt.Sprintf("%s lacks subnet %s, and no one section is the place for it.", s.api, wanted.CIDR), "Name the section to make it in.", sections)
}

func (s *Server) describeSubnet(wanted plan.Subnet) string {
	return wanted.Description + " " + s.mark()
}

// isCurrent holds for any subnet that the stack didn't make: that one is used as it is.
func (s *Server) isCurrent(found *subnet, wanted plan.Subnet) bool {
	return found != nil && (!s.owns(found.Description) || found.Description == s.describeSubnet(wanted))
}

// HasSubnet reports whether EnsureSubnet would change nothing.
func (s *Server) HasSubnet(ctx context.Context, wanted plan.Subnet) (bool, error) {
	found, err := s.find(ctx, wanted.CIDR)
	return s.isCurrent(found, wanted), err
}

// EnsureSubnet makes the subnet if IPAM lacks it. It can be run again after any failure.
func (s *Server) EnsureSubnet(ctx context.Context, wanted plan.Subnet) error {
	found, err := s.find(ctx, wanted.CIDR)
	values := fields{"description": s.describeSubnet(wanted)}
	switch {
	case err != nil || s.isCurrent(found, wanted):
		return err
	case found != nil:
		return s.write(ctx, "describe subnet "+wanted.CIDR.String(), http.MethodPatch, fmt.Sprint("subnets/", found.ID), values)
	}
	at, err := s.placeFor(ctx, plan.PlacedSubnet{Subnet: wanted, Path: spec.Root("ipam")})
	if err != nil {
		return err
	}
	values["subnet"], values["mask"], values["sectionId"] = wanted.CIDR.Addr().String(), strconv.Itoa(wanted.CIDR.Bits()), fmt.Sprint(at.section)
	if at.parent != nil {
		values["masterSubnetId"] = fmt.Sprint(at.parent.ID)
	}
	return s.write(ctx, "make subnet "+wanted.CIDR.String(), http.MethodPost, "subnets", values)
}

// RemoveSubnet deletes a subnet that the stack made, in any section, if it is empty: phpIPAM would delete all in it too.
func (s *Server) RemoveSubnet(ctx context.Context, cidr netip.Prefix) error {
	matches, err := s.subnetsAt(ctx, cidr)
	if err != nil {
		return err
	}
	for _, n := range matches {
		if !s.owns(n.Description) {
			continue
		}
		path := fmt.Sprint("subnets/", n.ID)
		entries, err := s.entries(ctx, n)
		if err != nil {
			return err
		}
		children, err := list[subnet](ctx, s, "the subnets in "+cidr.String(), path+"/slaves")
		if err != nil {
			return err
		}
		if len(entries)+len(children) == 0 {
			err = s.write(ctx, "delete subnet "+cidr.String(), http.MethodDelete, path, nil)
		} else {
			progress.Warn(ctx, "Subnet %s stays in %s, since it still holds addresses or subnets.", cidr, s.api)
			err = s.write(ctx, "describe subnet "+cidr.String(), http.MethodPatch, path, fields{"description": strings.TrimSpace(strings.Replace(n.Description, s.mark(), "", 1))})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
