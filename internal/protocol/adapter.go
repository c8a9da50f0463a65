package protocol

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/grpc/codes"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/k3svm/k3svm/internal/props"
)

// Handler is a Resource of any types.
type Handler interface {
	describe() (token, description string, args, state reflect.Type)
	check(*rpc.CheckRequest) error
	diff(ctx context.Context, req *rpc.DiffRequest, declared bool) (*rpc.DiffResponse, error)
	create(context.Context, *rpc.CreateRequest) (*rpc.CreateResponse, error)
	read(context.Context, *rpc.ReadRequest) (*rpc.ReadResponse, error)
	update(context.Context, *rpc.UpdateRequest) (*rpc.UpdateResponse, error)
	remove(ctx context.Context, req *rpc.DeleteRequest, declared bool) error
}

var wire = plugin.MarshalOptions{KeepUnknowns: true, KeepSecrets: true, SkipNulls: true, SkipInternalKeys: true}

func fromWire[T any](s *structpb.Struct) (T, resource.PropertyMap, error) {
	var value T
	object, err := plugin.UnmarshalProperties(s, wire)
	if err == nil {
		value, err = props.Decode[T](object)
	}
	if err != nil {
		return value, nil, fmt.Errorf("the provider is older than the program or the state: %w\n  Run `make build`, or update k3svm", err)
	}
	return value, object, nil
}

func toWire(value any) (*structpb.Struct, error) {
	return plugin.MarshalProperties(props.Encode(value), wire)
}

func (r Resource[A, S]) describe() (token, description string, args, state reflect.Type) {
	return r.Token, r.Description, reflect.TypeFor[A](), reflect.TypeFor[S]()
}

func (r Resource[A, S]) stored(id string, inputs, outputs *structpb.Struct) (Stored[A, S], resource.PropertyMap, error) {
	args, object, err := fromWire[A](inputs)
	if err != nil {
		return Stored[A, S]{}, nil, err
	}
	state, _, err := fromWire[S](outputs)
	return Stored[A, S]{ID: id, Args: args, State: state}, object, err
}

func (r Resource[A, S]) change(id string, oldInputs, outputs, newInputs *structpb.Struct) (Change[A, S], error) {
	stored, olds, err := r.stored(id, oldInputs, outputs)
	if err != nil {
		return Change[A, S]{}, err
	}
	args, news, err := fromWire[A](newInputs)
	change := Change[A, S]{Stored: stored, New: args, Unknown: news.ContainsUnknowns()}
	for name := range props.Fields(reflect.TypeFor[A]()) {
		key := resource.PropertyKey(name)
		if news[key].ContainsUnknowns() || !olds[key].DeepEquals(news[key]) {
			change.Changed = append(change.Changed, name)
		}
	}
	return change, err
}

func (r Resource[A, S]) check(req *rpc.CheckRequest) error {
	if r.Seen != nil {
		r.Seen()
	}
	_, _, err := fromWire[A](req.GetNews())
	return err
}

func (r Resource[A, S]) diff(ctx context.Context, req *rpc.DiffRequest, declared bool) (*rpc.DiffResponse, error) {
	change, err := r.change(req.GetId(), req.GetOldInputs(), req.GetOlds(), req.GetNews())
	if err != nil {
		return nil, err
	}
	var verdict Verdict
	// The engine also diffs during a refresh, and to learn whether a replacement elsewhere takes this
	// resource with it. Neither is the program's wish, so neither is reviewed.
	if declared && r.Review != nil {
		change.Declared = true
		if verdict, err = r.Review(ctx, change); err != nil {
			return nil, err
		}
	}
	resp := &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE, Diffs: slices.Concat(change.Changed, verdict.Outdated)}
	if len(resp.Diffs) > 0 {
		resp.Changes = rpc.DiffResponse_DIFF_SOME
	}
	for _, name := range change.Changed {
		if verdict.Replace || slices.Contains(r.ReplaceOn, name) {
			resp.Replaces, resp.DeleteBeforeReplace = append(resp.Replaces, name), true
		}
	}
	return resp, nil
}

func (r Resource[A, S]) create(ctx context.Context, req *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	args, object, err := fromWire[A](req.GetProperties())
	if err != nil {
		return nil, err
	}
	if r.Admit != nil && !object.ContainsUnknowns() {
		if err := r.Admit(ctx, args); err != nil {
			return nil, err
		}
	}
	if req.GetPreview() {
		// In a preview, the program takes every missing output as unknown.
		return &rpc.CreateResponse{}, nil
	}
	id, state, failure := r.Create(ctx, args)
	if failure != nil && id == "" {
		return nil, failure
	}
	outputs, err := toWire(state)
	if err != nil {
		return nil, err
	}
	if failure != nil {
		return nil, rpcerror.WithDetails(rpcerror.New(codes.Unknown, failure.Error()), &rpc.ErrorResourceInitFailed{
			Id: id, Properties: outputs, Inputs: req.GetProperties(), Reasons: []string{failure.Error()},
		})
	}
	return &rpc.CreateResponse{Id: id, Properties: outputs}, nil
}

func (r Resource[A, S]) read(ctx context.Context, req *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	if len(req.GetInputs().GetFields()) == 0 {
		return nil, fmt.Errorf("a %s can't be imported: k3svm manages only what it made", r.Token)
	}
	resp := &rpc.ReadResponse{Id: req.GetId(), Inputs: req.GetInputs(), Properties: req.GetProperties()}
	if r.Read == nil {
		return resp, nil
	}
	stored, _, err := r.stored(req.GetId(), req.GetInputs(), req.GetProperties())
	if err != nil {
		return nil, err
	}
	state, err := r.Read(ctx, stored)
	if err != nil || state == nil {
		return &rpc.ReadResponse{}, err
	}
	resp.Properties, err = toWire(*state)
	return resp, err
}

func (r Resource[A, S]) update(ctx context.Context, req *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	if req.GetPreview() || r.Update == nil {
		outputs := req.GetOlds()
		for _, name := range r.Volatile {
			delete(outputs.GetFields(), name)
		}
		return &rpc.UpdateResponse{Properties: outputs}, nil
	}
	change, err := r.change(req.GetId(), req.GetOldInputs(), req.GetOlds(), req.GetNews())
	if err != nil {
		return nil, err
	}
	state, err := r.Update(ctx, change)
	if err != nil {
		return nil, err
	}
	outputs, err := toWire(state)
	return &rpc.UpdateResponse{Properties: outputs}, err
}

func (r Resource[A, S]) remove(ctx context.Context, req *rpc.DeleteRequest, declared bool) error {
	if r.Delete == nil {
		return nil
	}
	stored, _, err := r.stored(req.GetId(), req.GetOldInputs(), req.GetProperties())
	if err != nil {
		return err
	}
	stored.Declared = declared
	return r.Delete(ctx, stored)
}
