// Package state reads what a stack has stored. It goes by the resources, since a first `up` that fails leaves no outputs.
package state

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
)

// ErrNotBuilt is the answer of a stack that has nothing to work on.
var ErrNotBuilt = errors.New("the stack has nothing built yet: run `pulumi up`")

// State is a stack's resources.
type State struct {
	// Project and Stack are empty while the stack has no resource.
	Project, Stack string
	// Sites has one entry for a stack file, and one for each component that a program uses alone.
	Sites []*Site
	// Resources holds all but components and providers.
	Resources map[Key]Resource
	// Unfinished is set while an update runs, and after one that was killed or has left a resource half made.
	Unfinished bool
}

// Key names a resource whatever its parent is.
type Key struct {
	Type string `json:"type"`
	Name string `json:"name"`
}

// Resource is a stored resource, with its secrets opened and no longer marked.
type Resource struct {
	URN             resource.URN
	ID              string
	Inputs, Outputs resource.PropertyMap
}

// Site is one plan, and what has been made of it. Each map is by name.
type Site struct {
	Owner string
	Plan  plan.Plan
	// Login has no seed until the keys are made.
	Login         resources.Login
	Identities    map[string]resources.IdentityState
	ControlPlanes map[string]resources.ControlPlaneArgs
	Machines      map[string]resources.MachineArgs
	Nodes         map[string]resources.NodeArgs
}

// Parse reads what `pulumi stack export --show-secrets` prints.
func Parse(exported []byte) (State, error) {
	var file struct{ Deployment apitype.DeploymentV3 }
	if err := json.Unmarshal(exported, &file); err != nil {
		return State{}, fmt.Errorf("reading the stack's state: %w", err)
	}
	s := State{Resources: map[Key]Resource{}, Unfinished: len(file.Deployment.PendingOperations) > 0}
	for _, stored := range file.Deployment.Resources {
		s.Project, s.Stack = string(stored.URN.Project()), string(stored.URN.Stack())
		s.Unfinished = s.Unfinished || len(stored.InitErrors) > 0
		key := Key{string(stored.Type), stored.URN.Name()}
		if !stored.Custom || stored.Delete || IsProvider(key.Type) {
			continue
		}
		r := Resource{stored.URN, string(stored.ID), opened(stored.Inputs), opened(stored.Outputs)}
		s.Resources[key] = r
		if err := s.add(key, r); err != nil {
			return s, fmt.Errorf("reading %s: %w\n  A later k3svm may have written it", r.URN, err)
		}
	}
	return s, nil
}

// IsProvider tells a provider's type token.
func IsProvider(token string) bool { return strings.HasPrefix(token, "pulumi:providers:") }

func opened(stored map[string]any) resource.PropertyMap {
	return resource.NewPropertyMapFromMapRepl(stored, nil, openSecret)
}

func openSecret(value any) (resource.PropertyValue, bool) {
	object, _ := value.(map[string]any)
	text, isPlain := object["plaintext"].(string)
	var inner any
	if object[resource.SigKey] != resource.SecretSig || !isPlain || json.Unmarshal([]byte(text), &inner) != nil {
		return resource.PropertyValue{}, false
	}
	return resource.NewPropertyValueRepl(inner, nil, openSecret), true
}

// add relies on the state's order, in which a Plan comes before all that it owns.
func (s *State) add(key Key, r Resource) (err error) {
	if key.Type == resources.Plan {
		site := &Site{
			Owner: r.ID, Identities: map[string]resources.IdentityState{}, ControlPlanes: map[string]resources.ControlPlaneArgs{},
			Machines: map[string]resources.MachineArgs{}, Nodes: map[string]resources.NodeArgs{},
		}
		site.Plan, err = props.Decode[plan.Plan](r.Inputs)
		site.Login.User, s.Sites = site.Plan.SSH.User, append(s.Sites, site)
		return err
	}
	i := slices.IndexFunc(s.Sites, func(site *Site) bool { return r.Inputs["owner"].V == site.Owner })
	if i < 0 {
		return nil
	}
	switch site := s.Sites[i]; key.Type {
	case resources.Keys:
		var keys resources.KeysState
		keys, err = props.Decode[resources.KeysState](r.Outputs)
		site.Login.KeySeed = keys.Seed
	case resources.Identity:
		site.Identities[key.Name], err = props.Decode[resources.IdentityState](r.Outputs)
	case resources.ControlPlane:
		site.ControlPlanes[key.Name], err = props.Decode[resources.ControlPlaneArgs](r.Inputs)
	case resources.Machine:
		site.Machines[key.Name], err = props.Decode[resources.MachineArgs](r.Inputs)
	case resources.Node:
		site.Nodes[key.Name], err = props.Decode[resources.NodeArgs](r.Inputs)
	}
	return err
}

// Only returns the stack's one site, once that has its keys.
func (s State) Only() (*Site, error) {
	switch {
	case len(s.Sites) > 1:
		return nil, fmt.Errorf("the stack has %d components, each with keys of its own, and this takes one.\n  Use the components' outputs, or build them with NewSite", len(s.Sites))
	case len(s.Sites) == 0 || s.Sites[0].Login.KeySeed == "":
		return nil, ErrNotBuilt
	default:
		return s.Sites[0], nil
	}
}

// Machine finds a planned node or guest.
func (s State) Machine(name string) (*Site, plan.Node, error) {
	var names []string
	for _, site := range s.Sites {
		machines := site.Plan.MachinesByName()
		if machine, found := machines[name]; found {
			return site, machine, nil
		}
		names = slices.AppendSeq(names, maps.Keys(machines))
	}
	if slices.Sort(names); len(names) == 0 {
		return nil, plan.Node{}, ErrNotBuilt
	}
	return nil, plan.Node{}, fmt.Errorf("the stack has no machine %q.\n  Did you mean %s? `k3svm status` lists them all", name, spec.Nearest(name, names))
}

// Cluster finds a planned cluster. Without a name, that is the only or default one.
func (s State) Cluster(name string) (*Site, plan.Cluster, error) {
	var names []string
	for _, site := range s.Sites {
		if name == "" && len(s.Sites) == 1 {
			name = site.Plan.DefaultCluster
		}
		if cluster, found := site.Plan.Clusters[name]; found {
			return site, cluster, nil
		}
		names = slices.AppendSeq(names, maps.Keys(site.Plan.Clusters))
	}
	switch slices.Sort(names); {
	case len(s.Sites) == 0:
		return nil, plan.Cluster{}, ErrNotBuilt
	case len(names) == 0:
		return nil, plan.Cluster{}, errors.New("the stack has no cluster")
	case len(names) == 1 && name == "":
		return s.Cluster(names[0])
	default:
		return nil, plan.Cluster{}, fmt.Errorf("pass --cluster with one of %s", strings.Join(names, ", "))
	}
}

// ControlPlane is Cluster for one that has been founded.
func (s State) ControlPlane(name string) (resources.ControlPlaneArgs, error) {
	site, cluster, err := s.Cluster(name)
	if err != nil {
		return resources.ControlPlaneArgs{}, err
	}
	args, founded := site.ControlPlanes[cluster.Name]
	if !founded {
		return args, fmt.Errorf("cluster %s is not founded yet: run `pulumi up`", cluster.Name)
	}
	return args, nil
}

// IsAsPlanned reports whether every machine and node has taken its part of the plan. A run that fails leaves the plan ahead.
func (s *Site) IsAsPlanned() bool {
	return !slices.ContainsFunc(s.Plan.Machines(), func(n plan.Node) bool {
		return !props.Encode(s.Machines[n.Name].Machine).DeepEquals(props.Encode(hypervisor.MachineOf(s.Plan, n))) ||
			s.Nodes[n.Name].K3sVersion != s.Plan.Clusters[n.Cluster].K3s.Version
	})
}
