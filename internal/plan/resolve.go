package plan

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/spec"
)

// Load reads Pulumi's config values into a plan. Its error lists every problem.
func Load(config map[string]string) (Plan, error) {
	site, unreadable := spec.Decode(config)
	p, invalid := Resolve(site)
	return p, unreadable.Then(invalid).Err()
}

// Resolve gives a site its defaults, and names, addresses and places its machines.
// The plan is only of use if there are no problems.
func Resolve(site spec.Site) (Plan, spec.Problems) {
	r := &resolver{site: site, names: map[string]spec.Path{}, macs: map[string]spec.Path{}}
	if !r.withinLimit() {
		return Plan{}, r.Problems
	}
	r.plan = Plan{Protect: orDefault(site.Protect, true), AllowDelete: site.AllowDelete}
	r.resolveHypervisors()
	r.resolveNetworks()
	r.resolveSSH()
	r.resolveTimeouts()
	r.resolveClusters()
	r.resolveDefaultCluster()
	r.resolveGuests()
	r.resolveAnsible()
	r.resolveDNS()
	r.resolveIPAM()
	r.checkAddresses()
	r.checkVMIDs()
	return r.plan, r.Problems
}

type resolver struct {
	spec.Problems
	site spec.Site
	plan Plan
	// names, macs, addresses and vmIDs record who claimed what, to find duplicates across the stack.
	names, macs map[string]spec.Path
	addresses   []Claim
	vmIDs       []vmIDClaim
}

// withinLimit runs before any pool is expanded, so that a huge count costs nothing.
func (r *resolver) withinLimit() bool {
	total := len(r.site.Guests)
	for _, cluster := range r.site.Clusters {
		total += poolSize(cluster.Servers)
		for _, pool := range cluster.Workers {
			total += poolSize(pool)
		}
	}
	if total > MaxMachines {
		r.Add(spec.Root("clusters"), fmt.Sprintf("the stack declares %d machines, and the limit is %d.", total, MaxMachines),
			"Lower a pool's count, or move clusters to another stack.")
	}
	return total <= MaxMachines
}

func (r *resolver) resolveTimeouts() {
	path, given := spec.Root("timeouts"), r.site.Timeouts
	r.plan.Timeouts = Timeouts{
		Boot:  parse(r, path.Key("boot"), cmp.Or(given.Boot, "10m"), parseDuration),
		Join:  parse(r, path.Key("join"), cmp.Or(given.Join, "10m"), parseDuration),
		Drain: parse(r, path.Key("drain"), cmp.Or(given.Drain, "10m"), parseDuration),
	}
}

func (r *resolver) resolveDefaultCluster() {
	if r.site.DefaultCluster != "" || len(r.site.Clusters) == 1 {
		r.plan.DefaultCluster = choose(r, spec.Root("defaultCluster"), r.site.DefaultCluster, "cluster", r.site.Clusters)
	}
}

// parse reads an optional value. It returns the zero value for one that is absent or wrong.
func parse[T any](r *resolver, path spec.Path, text string, parser func(string) (T, error)) T {
	var zero T
	if text == "" {
		return zero
	}
	value, err := parser(text)
	if m, failed := errors.AsType[mistake](err); failed {
		r.Add(path, m.what, m.fix)
		return zero
	}
	return value
}

// require reads a value that must be there.
func require[T any](r *resolver, path spec.Path, text, example string, parser func(string) (T, error)) T {
	if text == "" {
		r.Add(path, "a value is required here.", "Set it, for example to "+example+".")
	}
	return parse(r, path, text, parser)
}

// between reads an optional number. It returns the fallback for one that is absent or wrong.
func (r *resolver) between(path spec.Path, n *int, low, high, fallback int) int {
	if n != nil && (*n < low || *n > high) {
		r.Add(path, fmt.Sprintf("%d is out of range.", *n), fmt.Sprintf("Choose a number from %d to %d.", low, high))
		return fallback
	}
	return orDefault(n, fallback)
}

// choose resolves a reference by name, which may be left out where there is only one choice.
// It returns "" if there is no such thing.
func choose[T any](r *resolver, path spec.Path, name, noun string, choices map[string]T) string {
	if _, found := choices[name]; found {
		return name
	}
	names := slices.Sorted(maps.Keys(choices))
	switch {
	case len(names) == 0:
		r.Add(spec.Root(noun+"s"), fmt.Sprintf("the stack has no %s.", noun), "Declare one here.")
	case name == "" && len(names) == 1:
		return names[0]
	case name == "":
		r.Add(path, fmt.Sprintf("the stack has %d %ss, and this names none.", len(names), noun), "Set it to one of "+listed(names)+".")
	default:
		r.Add(path, fmt.Sprintf("there is no %s %q.", noun, name), fmt.Sprintf("Did you mean %s?", spec.Nearest(name, names)))
	}
	return ""
}

// listed joins names for a message, and cuts a long list short.
func listed(names []string) string {
	const most = 8
	if len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

func orDefault[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

// Sorted ranges over a map by key, so that messages and resources come in one order.
func Sorted[V any](m map[string]V) iter.Seq2[string, V] {
	return func(yield func(string, V) bool) {
		for _, key := range slices.Sorted(maps.Keys(m)) {
			if !yield(key, m[key]) {
				return
			}
		}
	}
}
