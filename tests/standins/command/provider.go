package main

import (
	"context"
	"fmt"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/emptypb"
	"google.golang.org/protobuf/types/known/structpb"
)

const (
	remoteType = "command:remote:Command"
	localType  = "command:local:Command"
)

type provider struct {
	rpc.UnimplementedResourceProviderServer
	log func(*rpc.LogRequest)
	// active ends when the engine cancels. That stops dialling and kills a local command, but not a remote one.
	active context.Context
	cancel context.CancelFunc
}

func newProvider(log func(*rpc.LogRequest)) *provider {
	active, cancel := context.WithCancel(context.Background())
	return &provider{log: log, active: active, cancel: cancel}
}

func (*provider) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: "1.2.1"}, nil
}

func (*provider) Configure(context.Context, *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	return &rpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true}, nil
}

func (p *provider) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	p.cancel()
	return &emptypb.Empty{}, nil
}

func (*provider) Check(_ context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	kind := resource.URN(req.Urn).Type()
	if kind != remoteType && kind != localType {
		return nil, fmt.Errorf("the stand-in for the command provider has only %s and %s, not %s", remoteType, localType, kind)
	}
	inputs, err := unmarshal(req.News)
	if err != nil {
		return nil, err
	}
	if !inputs.ContainsUnknowns() {
		if _, err := decode(req.Urn, inputs); err != nil {
			return nil, err
		}
	}
	if kind == remoteType && !inputs["connection"].IsSecret() {
		inputs["connection"] = resource.MakeSecret(inputs["connection"])
	}
	checked, err := plugin.MarshalProperties(inputs, wire)
	return &rpc.CheckResponse{Inputs: checked}, err
}

// Diff updates for every change but the coming or going of triggers. A changed
// trigger replaces too, through the SDK's ReplaceOnChanges("triggers[*]").
func (*provider) Diff(_ context.Context, req *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	olds, err := unmarshal(req.Olds)
	if err != nil {
		return nil, err
	}
	news, err := unmarshal(req.News)
	if err != nil {
		return nil, err
	}
	delete(olds, "stdout")
	delete(olds, "stderr")
	diff := olds.Diff(news)
	if !diff.AnyChanges() {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	response := &rpc.DiffResponse{
		Changes:         rpc.DiffResponse_DIFF_SOME,
		HasDetailedDiff: true,
		DetailedDiff:    map[string]*rpc.PropertyDiff{},
	}
	for path, change := range plugin.NewDetailedDiffFromObjectDiff(diff, false) {
		if path == "triggers" {
			change = change.ToReplace()
			response.Replaces = append(response.Replaces, path)
		}
		response.Diffs = append(response.Diffs, path)
		// The two enumerations have the same values.
		response.DetailedDiff[path] = &rpc.PropertyDiff{Kind: rpc.PropertyDiff_Kind(change.Kind)}
	}
	return response, nil
}

func (p *provider) Create(_ context.Context, req *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	id, err := resource.NewUniqueHex(resource.URN(req.Urn).Name(), 8, 0)
	if err != nil {
		return nil, err
	}
	state, err := p.apply(req.Urn, nil, req.Properties, req.Preview)
	if err != nil {
		return nil, err
	}
	return &rpc.CreateResponse{Id: id, Properties: state}, nil
}

func (p *provider) Update(_ context.Context, req *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	old, err := decodeState(req.Urn, req.Olds)
	if err != nil {
		return nil, err
	}
	state, err := p.apply(req.Urn, old, req.News, req.Preview)
	if err != nil {
		return nil, err
	}
	return &rpc.UpdateResponse{Properties: state}, nil
}

// apply creates the resource if old is nil, and otherwise updates it.
func (p *provider) apply(urn string, old *command, news *structpb.Struct, preview bool) (*structpb.Struct, error) {
	inputs, err := unmarshal(news)
	if err != nil {
		return nil, err
	}
	if preview {
		unknown := resource.MakeComputed(resource.NewProperty(""))
		return stateOf(inputs, unknown, unknown)
	}
	c, err := decode(urn, inputs)
	if err != nil {
		return nil, err
	}
	script := c.Create
	if old != nil {
		c.Stdout, c.Stderr = old.Stdout, old.Stderr
		if c.Update != nil {
			script = c.Update
		}
	}
	if script != nil {
		if err := c.run(p.active, *script, logger{urn, p.log}); err != nil {
			return nil, err
		}
	}
	return stateOf(inputs, resource.NewProperty(c.Stdout), resource.NewProperty(c.Stderr))
}

// Read sees no drift.
func (*provider) Read(_ context.Context, req *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return &rpc.ReadResponse{Id: req.Id, Properties: req.Properties, Inputs: req.Inputs}, nil
}

func (p *provider) Delete(_ context.Context, req *rpc.DeleteRequest) (*emptypb.Empty, error) {
	c, err := decodeState(req.Urn, req.Properties)
	if err == nil && c.Delete != nil {
		err = c.run(p.active, *c.Delete, logger{req.Urn, p.log})
	}
	return &emptypb.Empty{}, err
}

func decodeState(urn string, s *structpb.Struct) (*command, error) {
	state, err := unmarshal(s)
	if err != nil {
		return nil, err
	}
	return decode(urn, state)
}

// logger sends one resource's messages to the engine.
type logger struct {
	urn  string
	send func(*rpc.LogRequest)
}

// status shows a line beside the resource until the next one comes.
func (l logger) status(message string) {
	l.send(&rpc.LogRequest{Urn: l.urn, Severity: rpc.LogSeverity_INFO, Message: message, Ephemeral: true})
}

func (l logger) report(severity rpc.LogSeverity, message string) {
	l.send(&rpc.LogRequest{Urn: l.urn, Severity: severity, Message: message})
}
