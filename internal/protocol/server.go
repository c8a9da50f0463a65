package protocol

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/pulumi/pulumi/sdk/v3/go/common/diag"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/k3svm/k3svm/internal/progress"
	"github.com/k3svm/k3svm/internal/props"
)

// Logger is the engine's log.
type Logger interface {
	Log(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
	LogStatus(ctx context.Context, severity diag.Severity, urn resource.URN, message string) error
}

// Server is a Pulumi resource provider.
type Server struct {
	rpc.UnimplementedResourceProviderServer
	name, version string
	log           Logger
	handlers      map[string]Handler
	components    Components
	config        resource.PropertyMap
	// declared holds the URNs that the program has declared in this run.
	declared  sync.Map
	cancelled context.Context
	cancel    context.CancelCauseFunc
}

// NewServer makes the provider of a package with these resources.
func NewServer(name, version string, log Logger, handlers ...Handler) *Server {
	s := &Server{name: name, version: version, log: log, handlers: map[string]Handler{}}
	s.cancelled, s.cancel = context.WithCancelCause(context.Background())
	for _, handler := range handlers {
		token, _, _, _ := handler.describe()
		s.handlers[token] = handler
	}
	return s
}

// serve runs one step of one resource, with its messages going to the engine and Ctrl-C ending it.
func serve[T any](ctx context.Context, s *Server, urnText string, step func(context.Context, Handler) (*T, error)) (*T, error) {
	urn := resource.URN(urnText)
	handler, known := s.handlers[string(urn.Type())]
	if !known {
		return nil, fmt.Errorf("the provider is older than the program or the state: it has no resource %s", urn.Type())
	}
	var hasStatus atomic.Bool
	// A message that the engine doesn't take is no reason to stop half way through a step.
	reporting := progress.With(ctx, func(level progress.Level, message string) {
		switch level {
		case progress.StatusLevel:
			hasStatus.Store(true)
			_ = s.log.LogStatus(ctx, diag.Info, urn, message)
		case progress.NoteLevel:
			_ = s.log.Log(ctx, diag.Info, urn, message)
		case progress.WarningLevel:
			_ = s.log.Log(ctx, diag.Warning, urn, message)
		}
	})
	stepCtx, cancel := context.WithCancelCause(reporting)
	defer cancel(nil)
	defer context.AfterFunc(s.cancelled, func() { cancel(context.Cause(s.cancelled)) })()
	result, err := step(stepCtx, handler)
	// The display would keep the last wait beside a resource that is done.
	if hasStatus.Load() && err == nil {
		progress.Status(reporting, "")
	}
	return result, err
}

func (s *Server) isDeclared(urn string) bool {
	_, declared := s.declared.Load(urn)
	return declared
}

// Check accepts a resource's inputs as they are, if they fit its type.
func (s *Server) Check(ctx context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	s.declared.Store(req.GetUrn(), true)
	return serve(ctx, s, req.GetUrn(), func(_ context.Context, h Handler) (*rpc.CheckResponse, error) {
		return &rpc.CheckResponse{Inputs: req.GetNews()}, h.check(req)
	})
}

// Diff compares a resource's old inputs with its new ones.
func (s *Server) Diff(ctx context.Context, req *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*rpc.DiffResponse, error) {
		return h.diff(ctx, req, s.isDeclared(req.GetUrn()))
	})
}

// Create makes a resource.
func (s *Server) Create(ctx context.Context, req *rpc.CreateRequest) (*rpc.CreateResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*rpc.CreateResponse, error) { return h.create(ctx, req) })
}

// Read refreshes a resource.
func (s *Server) Read(ctx context.Context, req *rpc.ReadRequest) (*rpc.ReadResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*rpc.ReadResponse, error) { return h.read(ctx, req) })
}

// Update changes a resource in place.
func (s *Server) Update(ctx context.Context, req *rpc.UpdateRequest) (*rpc.UpdateResponse, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*rpc.UpdateResponse, error) { return h.update(ctx, req) })
}

// Delete removes a resource.
func (s *Server) Delete(ctx context.Context, req *rpc.DeleteRequest) (*emptypb.Empty, error) {
	return serve(ctx, s, req.GetUrn(), func(ctx context.Context, h Handler) (*emptypb.Empty, error) {
		return &emptypb.Empty{}, h.remove(ctx, req, s.isDeclared(req.GetUrn()))
	})
}

// CheckConfig accepts the provider's config as it is.
func (s *Server) CheckConfig(_ context.Context, req *rpc.CheckRequest) (*rpc.CheckResponse, error) {
	return &rpc.CheckResponse{Inputs: req.GetNews()}, nil
}

// DiffConfig never asks for a new provider, which would replace every resource.
func (s *Server) DiffConfig(_ context.Context, req *rpc.DiffRequest) (*rpc.DiffResponse, error) {
	if proto.Equal(req.GetOldInputs(), req.GetNews()) {
		return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_NONE}, nil
	}
	return &rpc.DiffResponse{Changes: rpc.DiffResponse_DIFF_SOME}, nil
}

// Configure refuses an engine that doesn't send old inputs: outputs don't repeat them.
func (s *Server) Configure(_ context.Context, req *rpc.ConfigureRequest) (*rpc.ConfigureResponse, error) {
	if !req.GetSendsOldInputs() || !req.GetSendsOldInputsToDelete() {
		return nil, errors.New("this Pulumi CLI is too old for k3svm: update it")
	}
	var err error
	s.config, err = plugin.UnmarshalProperties(req.GetArgs(), wire)
	return &rpc.ConfigureResponse{AcceptSecrets: true, SupportsPreview: true}, err
}

// ConfigOf returns the server's config, without the keys that the engine adds to it.
func ConfigOf[C any](s *Server) (C, error) {
	own := resource.PropertyMap{}
	for name := range props.Fields(reflect.TypeFor[C]()) {
		own[resource.PropertyKey(name)] = s.config[resource.PropertyKey(name)]
	}
	return props.Decode[C](own)
}

// Cancel ends every step under way.
func (s *Server) Cancel(context.Context, *emptypb.Empty) (*emptypb.Empty, error) {
	s.cancel(errors.New("the update was cancelled"))
	return &emptypb.Empty{}, nil
}

// GetPluginInfo reports the provider's version.
func (s *Server) GetPluginInfo(context.Context, *emptypb.Empty) (*rpc.PluginInfo, error) {
	return &rpc.PluginInfo{Version: s.version}, nil
}
