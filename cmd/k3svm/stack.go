package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/apitype"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/resources"
)

// target is the flags that choose a stack and a cluster in it.
type target struct{ folder, stack, cluster string }

func (t *target) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.folder, "cwd", "C", ".", "the Pulumi project's folder")
	cmd.Flags().StringVarP(&t.stack, "stack", "s", "", "the stack (default: the selected one)")
}

func (t *target) addClusterFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.cluster, "cluster", "", "the cluster (default: the only or default one)")
}

// stack is a Pulumi stack, as the operator's commands use it.
type stack struct {
	auto.Stack
	out io.Writer
}

func (t *target) open(cmd *cobra.Command) (stack, error) {
	ctx := cmd.Context()
	workspace, err := auto.NewLocalWorkspace(ctx, auto.WorkDir(t.folder))
	if err != nil {
		return stack{}, err
	}
	name := t.stack
	if name == "" {
		selected, err := workspace.Stack(ctx)
		if err != nil || selected == nil {
			return stack{}, errors.Join(errors.New("no stack is selected: pass --stack"), err)
		}
		name = selected.Name
	}
	opened, err := auto.SelectStack(ctx, name, workspace)
	return stack{opened, cmd.OutOrStdout()}, err
}

// up shows Pulumi's own output, which holds any error in full.
func (s stack) up(ctx context.Context, opts ...optup.Option) error {
	_, err := s.Up(ctx, append(opts, optup.ProgressStreams(s.out), optup.ErrorProgressStreams(s.out), optup.SuppressOutputs(), optup.SuppressProgress())...)
	if err != nil {
		return errors.New("the update failed; see above")
	}
	return nil
}

// stored is what the stack's state says about its clusters.
type stored struct {
	plan          plan.Plan
	controlPlanes map[string]resources.ControlPlaneArgs
	machines      map[string]resource.URN
}

func (s stack) read(ctx context.Context) (stored, error) {
	exported, err := s.Export(ctx)
	if err != nil {
		return stored{}, err
	}
	var deployment apitype.DeploymentV3
	if err := json.Unmarshal(exported.Deployment, &deployment); err != nil {
		return stored{}, err
	}
	state := stored{controlPlanes: map[string]resources.ControlPlaneArgs{}, machines: map[string]resource.URN{}}
	for _, r := range deployment.Resources {
		inputs := resource.NewPropertyMapFromMapRepl(r.Inputs, nil, openSecret)
		switch r.Type {
		case resources.Machine:
			state.machines[r.URN.Name()] = r.URN
		case resources.ControlPlane:
			state.controlPlanes[r.URN.Name()], err = props.Decode[resources.ControlPlaneArgs](inputs)
		case resources.Plan:
			state.plan, err = props.Decode[plan.Plan](inputs)
		}
		if err != nil {
			return state, fmt.Errorf("reading %s: %w", r.URN, err)
		}
	}
	return state, nil
}

// openSecret reads a secret as `pulumi stack export --show-secrets` writes it.
func openSecret(value any) (resource.PropertyValue, bool) {
	object, _ := value.(map[string]any)
	text, isPlain := object["plaintext"].(string)
	var inner any
	if object[resource.SigKey] != resource.SecretSig || !isPlain || json.Unmarshal([]byte(text), &inner) != nil {
		return resource.PropertyValue{}, false
	}
	return resource.NewPropertyValueRepl(inner, nil, openSecret), true
}

// cluster picks the named cluster, or the default one.
func (s stored) cluster(name string) (resources.ControlPlaneArgs, error) {
	if name == "" {
		name = s.plan.DefaultCluster
	}
	args, found := s.controlPlanes[name]
	switch {
	case len(s.controlPlanes) == 0:
		return args, errors.New("the stack has no cluster yet: run `pulumi up`")
	case !found:
		return args, fmt.Errorf("pass --cluster with one of %s", strings.Join(slices.Sorted(maps.Keys(s.controlPlanes)), ", "))
	default:
		return args, nil
	}
}

// chosenNodes reads the arguments of a command that takes nodes by name, or a whole cluster with --all.
func (s stored) chosenNodes(names []string, all bool, cluster string) ([]plan.Node, error) {
	if all == (len(names) > 0) {
		return nil, errors.New("name one or more nodes, or pass --all")
	}
	if all {
		args, err := s.cluster(cluster)
		return s.plan.Clusters[args.Cluster].NodeList(), err
	}
	for _, name := range names {
		if _, exists := s.machines[name]; !exists {
			return nil, fmt.Errorf("the stack has no node %q; its nodes are %s", name, strings.Join(slices.Sorted(maps.Keys(s.machines)), ", "))
		}
	}
	return slices.DeleteFunc(s.plan.Nodes(), func(n plan.Node) bool { return !slices.Contains(names, n.Name) }), nil
}
