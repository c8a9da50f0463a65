package protocol

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/provider"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc"

	"github.com/k3svm/k3svm/internal/exports"
)

// Components is what a package offers to programs in any language.
//
// The engine starts one process for each provider resource. The one that constructs a component only
// registers resources, as a program does, so destroy and refresh need nothing of it.
type Components struct {
	Description string
	List        []Component
	// Help gives the description of a type, or of one of its fields.
	Help func(owner reflect.Type, field string) string
	// Module places a type in the SDKs.
	Module func(reflect.Type) string
	// BlockForms has the input types that may be given as text, each with the block that may stand instead.
	BlockForms map[reflect.Type]reflect.Type
	// Engine takes the components' log.
	Engine *grpc.ClientConn
}

// Component is one type of component. The help of its inputs describes it.
type Component struct {
	Token           string
	Inputs, Outputs reflect.Type
	// Required names the inputs that have no default.
	Required []string
	// Construct returns the registered component, and a value of type Outputs.
	Construct func(*pulumi.Context, Request) (pulumi.Resource, any, error)
}

// Request is a program's declaration of a component.
type Request struct {
	Name string
	// Inputs may hold secrets, and unknowns in a preview, at any depth.
	Inputs resource.PropertyMap
	// Sources are the resources that any of the inputs came from.
	Sources []pulumi.Resource
	// Config is all of the stack's config values, by key.
	Config  map[string]string
	Options pulumi.ResourceOption
}

// With makes the server offer these components too.
func (s *Server) With(components Components) *Server {
	s.components = components
	return s
}

// Construct registers a component and its resources on behalf of a program.
func (s *Server) Construct(ctx context.Context, req *rpc.ConstructRequest) (*rpc.ConstructResponse, error) {
	i := slices.IndexFunc(s.components.List, func(c Component) bool { return c.Token == req.GetType() })
	if i < 0 {
		return nil, fmt.Errorf("the provider is older than the program: it has no component %s", req.GetType())
	}
	// Unlike a resource's inputs, these keep their nulls: in Helm values, one removes a default.
	values, err := plugin.UnmarshalProperties(req.GetInputs(), plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true})
	if err != nil {
		return nil, err
	}
	return provider.Construct(ctx, req, s.components.Engine,
		func(ctx *pulumi.Context, _, name string, inputs provider.ConstructInputs, options pulumi.ResourceOption) (*provider.ConstructResult, error) {
			sources, err := sourcesOf(ctx, inputs)
			if err != nil {
				return nil, err
			}
			component, outputs, err := s.components.List[i].Construct(ctx, Request{name, values, sources, req.GetConfig(), options})
			if err != nil {
				return nil, err
			}
			state := exports.Map(outputs)
			for name, value := range state {
				// This makes all of an output secret if a part is: Pulumi YAML loses a secret inside a plain value.
				state[name] = pulumi.ToOutput(value)
			}
			return &provider.ConstructResult{URN: component.URN(), State: state}, nil
		})
}

func sourcesOf(ctx *pulumi.Context, inputs provider.ConstructInputs) ([]pulumi.Resource, error) {
	all, err := inputs.Map()
	if err != nil {
		return nil, err
	}
	result, err := internals.UnsafeAwaitOutput(ctx.Context(), all.ToMapOutput())
	return result.Dependencies, err
}
