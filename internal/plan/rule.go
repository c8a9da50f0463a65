package plan

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/spec"
)

// Effect is what it takes to apply an edit to machines that exist.
type Effect int

// The effects, from the lightest to the heaviest.
const (
	Live Effect = iota
	RestartK3s
	StopAndStart
	Refused
)

func (e Effect) String() string {
	return [...]string{"applies live", "restarts k3s", "stops and starts the machine", "refused"}[e]
}

// Scope is the kind of config block that a rule's keys lie in.
type Scope string

// A pool's keys also stand under its nodes and, where they fit, under a guest. A disk's stand under any of them.
const (
	SiteScope       Scope = "site"
	HypervisorScope Scope = "hypervisors.*"
	NetworkScope    Scope = "networks.*"
	ClusterScope    Scope = "clusters.*"
	PoolScope       Scope = "pool"
	GuestScope      Scope = "guests.*"
	DiskScope       Scope = "disks.*"
)

// Rule says what an edit of some config keys does.
type Rule struct {
	Scope Scope
	// Keys are dotted paths inside the scope. The first is the one that messages name.
	Keys   []string
	Effect Effect
	// Note says more about an edit. For a refusal it is the reason, and Instead is the way round.
	Note    string
	Instead string
	// Case says in words to which edits `when` limits the rule.
	Case string
	when func(before, after subject) bool
	// value shows what the keys amount to. Rules that ask for no restart and refuse nothing have none.
	value       func(subject) any
	serversOnly bool
	// movesDisks marks a rule outside DiskScope that holds even for a node of which only data disks exist.
	movesDisks bool
}

// subject is the part of a plan that a rule looks at. Its scope says which fields are filled.
type subject struct {
	ssh        SSH
	hypervisor Hypervisor
	network    Network
	cluster    Cluster
	node       Node
	guest      Guest
	disk       Disk
}

var guestKeys = spec.Fields(reflect.TypeFor[spec.Guest]())

// wording returns the key that a message names, and the way round a refusal. A guest has other keys than a pool.
func (r Rule) wording(role Role) (key, instead string) {
	if role != GuestRole || r.Scope != PoolScope {
		return r.Keys[0], r.Instead
	}
	i := slices.IndexFunc(r.Keys, func(key string) bool { return guestKeys[key].Name != "" })
	return r.Keys[max(i, 0)], newGuest
}

func guestRule(key, because string, value func(subject) any, when func(before, after subject) bool) Rule {
	return Rule{Scope: GuestScope, Keys: []string{key}, Effect: Refused, value: value, when: when, Note: because, Instead: newGuest}
}

func isVM(_, after subject) bool { return after.node.Container == nil }

func staysContainer(before, after subject) bool {
	return before.node.Container != nil && after.node.Container != nil
}

func container(s subject) Container { return *s.node.Container }

func fixedMACs(n Node) (macs []string) {
	for _, nic := range n.NICs {
		if nic.FixedMAC != "" {
			macs = append(macs, nic.FixedMAC)
		}
	}
	return macs
}

func defaultClass(c Cluster) string {
	if c.Longhorn.IsDefaultClass() {
		return "the default class longhorn"
	}
	return "the default class local-path"
}

func networkRule(key string, value func(Network) any) Rule {
	return Rule{
		Scope: NetworkScope, Keys: []string{key}, Effect: Refused, value: func(s subject) any { return value(s.network) },
		Note: "changed nodes could no longer reach the others", Instead: newCluster,
	}
}

func apiAddress(s subject) any {
	if !s.cluster.APIAddress.IsValid() {
		return ""
	}
	return s.cluster.APIAddress
}

// hidden is a value that is compared but never shown.
type hidden struct{ json secret.Text }

func concealed(value any) hidden {
	// Plans are stored as JSON, so their parts always encode.
	text, _ := json.Marshal(value)
	if string(text) == "null" {
		text = []byte("{}")
	}
	return hidden{secret.Text(text)}
}

func (k K3s) fixedConfig() map[string][]secret.Text {
	config := maps.Clone(k.Config)
	maps.DeleteFunc(config, func(key string, _ []secret.Text) bool { return !slices.Contains(fixedK3sKeys, key) })
	return config
}

// edit describes how the rule's value differs, or returns "" if the rule doesn't apply.
func (r Rule) edit(before, after subject) string {
	if r.value == nil || r.when != nil && !r.when(before, after) {
		return ""
	}
	from, to := r.value(before), r.value(after)
	if _, isHidden := from.(hidden); isHidden {
		if from == to {
			return ""
		}
		return "changes"
	}
	show := func(value any) string { return cmp.Or(strings.Trim(fmt.Sprint(value), "[]"), "none") }
	if show(from) == show(to) {
		return ""
	}
	return fmt.Sprintf("changes from %s to %s", show(from), show(to))
}
