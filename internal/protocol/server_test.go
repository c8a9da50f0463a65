package protocol_test

import (
	"context"
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	"github.com/pulumi/pulumi/sdk/v3/go/common/util/rpcutil/rpcerror"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"

	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/secret"
)

const urn = "urn:pulumi:test::site::test:index:Thing::a"

type args struct {
	Size   int    `json:"size"`
	Parent string `json:"parent"`
}

type state struct {
	Password secret.Text `json:"password"`
}

func serve(r protocol.Resource[args, state]) *protocol.Server {
	r.Token = "test:index:Thing"
	return protocol.NewServer("test", "1.0.0", nil, r)
}

func inputs(values map[string]any) *structpb.Struct {
	s, _ := structpb.NewStruct(values)
	return s
}

func TestDiff(t *testing.T) {
	reviews := 0
	s := serve(protocol.Resource[args, state]{ReplaceOn: []string{"parent"}, Review: func(context.Context, protocol.Change[args, state]) (protocol.Verdict, error) {
		reviews++
		return protocol.Verdict{}, nil
	}})
	old := inputs(map[string]any{"size": 1, "parent": "p"})
	for _, c := range []struct {
		news            map[string]any
		diffs, replaces []string
	}{
		{map[string]any{"size": 1, "parent": "p"}, nil, nil},
		{map[string]any{"parent": "p"}, []string{"size"}, nil},
		{map[string]any{"size": 1, "parent": plugin.UnknownStringValue}, []string{"parent"}, []string{"parent"}},
	} {
		got, err := s.Diff(t.Context(), &rpc.DiffRequest{Urn: urn, OldInputs: old, News: inputs(c.news)})
		if err != nil || !slices.Equal(got.GetDiffs(), c.diffs) || !slices.Equal(got.GetReplaces(), c.replaces) {
			t.Errorf("%v: %v, %v", c.news, got, err)
		}
	}
	_, _ = s.Check(t.Context(), &rpc.CheckRequest{Urn: urn, News: old})
	if _, _ = s.Diff(t.Context(), &rpc.DiffRequest{Urn: urn, OldInputs: old, News: old}); reviews != 1 {
		t.Errorf("%d diffs were reviewed; only one followed a declaration", reviews)
	}
}

func TestSomethingHalfMadeIsRecordedWithItsSecretsMarked(t *testing.T) {
	s := serve(protocol.Resource[args, state]{Create: func(context.Context, args) (string, state, error) {
		return "id", state{"hunter2"}, errors.New("it didn't boot")
	}})
	_, err := s.Create(t.Context(), &rpc.CreateRequest{Urn: urn, Properties: inputs(nil)})
	recorded := rpcerror.Convert(err).Details()[0].(*rpc.ErrorResourceInitFailed)
	outputs, _ := plugin.UnmarshalProperties(recorded.GetProperties(), plugin.MarshalOptions{KeepSecrets: true})
	if recorded.GetId() != "id" || !outputs["password"].DeepEquals(resource.MakeSecret(resource.NewProperty("hunter2"))) {
		t.Errorf("it records %v", recorded)
	}
}

func TestAFieldFromALaterReleaseStopsTheProvider(t *testing.T) {
	_, err := serve(protocol.Resource[args, state]{}).Check(t.Context(), &rpc.CheckRequest{Urn: urn, News: inputs(map[string]any{"colour": "red"})})
	if err == nil || !strings.Contains(err.Error(), "older than the program or the state") {
		t.Errorf("got %v", err)
	}
}
