// Package rehearsal runs the program against a stack's stored state, with no engine and no provider.
// So the CLI learns what `pulumi up` would ask for in milliseconds, from the very code that asks for it.
package rehearsal

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/stacks"
)

// Action is what a resource needs to be as the config says.
type Action string

// The actions. A replacement counts as an update.
const (
	Create Action = "create"
	Update Action = "update"
	Delete Action = "delete"
)

// Change is one resource that is not as the config says.
type Change struct {
	Action Action `json:"action"`
	state.Key
}

const remoteCommand = "command:remote:Command"

var ofOneMachine = []string{resources.Machine, resources.CloudInit, resources.Disk, resources.Node, resources.Activation, resources.Tailnet, remoteCommand}

// Concerns reports whether the resource is part of that machine.
func (c Change) Concerns(machine string) bool {
	return slices.Contains(ofOneMachine, c.Type) && (c.Name == machine || strings.HasPrefix(c.Name, machine+"."))
}

// Result is what the program asked for.
type Result struct {
	// Plan has the files and variables that the config names read into it.
	Plan    plan.Plan
	Changes []Change
	// Plugins are the versions of the other packages in use, by name.
	Plugins map[string]string
}

// Run reads relative paths from the working directory, as the program does. For a config that the
// program refuses, the error is a spec.Problems.
func Run(ctx context.Context, config state.Config, stored state.State) (Result, error) {
	e := &engine{stored: stored.Resources, declared: map[state.Key]bool{}, Result: Result{Plugins: map[string]string{}}}
	// This is no dry run, since the SDK's mocks can't carry an unknown secret. A new resource has empty outputs instead.
	program, err := pulumi.NewContext(ctx, pulumi.RunInfo{
		Project: spec.Namespace, Stack: cmp.Or(stored.Stack, "new"), Config: config.Values, ConfigSecretKeys: config.SecretKeys, Mocks: e,
	})
	if err != nil {
		return Result{}, err
	}
	defer program.Close()
	err = pulumi.RunWithContext(program, func(program *pulumi.Context) error {
		_, err := stacks.Build(program, config.Values)
		return err
	})
	if problems, refused := errors.AsType[spec.Problems](err); refused {
		return Result{}, problems
	} else if err != nil {
		return Result{}, err
	}
	for key := range stored.Resources {
		if !e.declared[key] {
			e.Changes = append(e.Changes, Change{Delete, key})
		}
	}
	slices.SortFunc(e.Changes, func(a, b Change) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Type, b.Type)) })
	return e.Result, nil
}

// engine answers each registration from the state.
type engine struct {
	stored map[state.Key]state.Resource

	mu       sync.Mutex
	declared map[state.Key]bool
	Result
}

func (e *engine) Call(args pulumi.MockCallArgs) (resource.PropertyMap, error) {
	return nil, errors.New("only Pulumi can answer " + args.Token)
}

func (e *engine) NewResource(args pulumi.MockResourceArgs) (id string, outputs resource.PropertyMap, err error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	key := state.Key{Type: args.TypeToken, Name: args.Name}
	pkg, _, _ := strings.Cut(strings.TrimPrefix(key.Type, "pulumi:providers:"), ":")
	if version := args.RegisterRPC.GetVersion(); version != "" && pkg != resources.Package {
		e.Plugins[pkg] = version
	}
	if !args.Custom || state.IsProvider(key.Type) {
		return key.Name, nil, nil
	}
	if key.Type == resources.Plan {
		e.Plan, err = props.Decode[plan.Plan](args.Inputs)
	}
	e.declared[key] = true
	old, exists := e.stored[key]
	if !exists {
		e.Changes = append(e.Changes, Change{Create, key})
	} else if !compared(pkg, old.Inputs).DeepEquals(compared(pkg, args.Inputs)) {
		e.Changes = append(e.Changes, Change{Update, key})
	}
	return cmp.Or(old.ID, "new"), old.Outputs, err
}

// compared leaves out the inputs that another's provider may have added to or reworded.
// Helm's releases have none left: an edit of one shows in the Plan.
func compared(pkg string, inputs resource.PropertyMap) resource.PropertyMap {
	kept := resource.PropertyMap{}
	for name, value := range inputs {
		if pkg == resources.Package && !resource.IsInternalPropertyKey(name) || name == "stdin" || name == "triggers" {
			kept[name] = unmarked(value)
		}
	}
	return kept
}

func unmarked(value resource.PropertyValue) resource.PropertyValue {
	var open func(resource.PropertyValue) (any, bool)
	open = func(v resource.PropertyValue) (any, bool) {
		if !v.IsSecret() {
			return nil, false
		}
		return v.SecretValue().Element.MapRepl(nil, open), true
	}
	return resource.NewPropertyValue(value.MapRepl(nil, open))
}
