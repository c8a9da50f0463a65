package main

import (
	"maps"
	"slices"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/crypto/ssh"
	"google.golang.org/protobuf/types/known/structpb"
)

const urn = "urn:pulumi:dev::site::command:remote:Command::bootstrap"

// object is a property bag as a program writes it.
type object = map[string]any

type fixture struct {
	*provider
	connection object
	logged     []string
}

func newFixture(t *testing.T) *fixture {
	t.Setenv("SSH_AUTH_SOCK", "")
	key := newHostKey()
	f := &fixture{connection: object{
		"host":           "127.0.0.1",
		"port":           startSSHD(t, key),
		"password":       password,
		"hostKey":        string(ssh.MarshalAuthorizedKey(key.PublicKey())),
		"dialErrorLimit": 1,
	}}
	f.provider = newProvider(func(entry *rpc.LogRequest) { f.logged = append(f.logged, entry.Message) })
	return f
}

// inputs are checked, as the engine's are.
func (f *fixture) inputs(t *testing.T, given object) *structpb.Struct {
	all := object{"connection": f.connection}
	maps.Copy(all, given)
	news := must(plugin.MarshalProperties(resource.NewPropertyMapFromMap(all), wire))
	return must(f.Check(t.Context(), &rpc.CheckRequest{Urn: urn, News: news})).Inputs
}

func (f *fixture) create(t *testing.T, given object) (*rpc.CreateResponse, error) {
	return f.Create(t.Context(), &rpc.CreateRequest{Urn: urn, Properties: f.inputs(t, given)})
}

func TestSecretStdinStaysSecretButItsEchoDoesNot(t *testing.T) {
	f := newFixture(t)
	created := must(f.create(t, object{"create": "cat", "stdin": resource.MakeSecret(resource.NewProperty("token\n"))}))
	state := must(unmarshal(created.Properties))
	if !state["stdin"].IsSecret() || !state["connection"].IsSecret() || state["stdout"].StringValue() != "token" {
		t.Errorf("state = %v", state)
	}
	if !slices.Equal(f.logged, []string{"token"}) {
		t.Errorf("logged %q", f.logged)
	}
}

func TestUpdateFallsBackToCreateAndDeleteUsesTheState(t *testing.T) {
	f := newFixture(t)
	created := must(f.create(t, object{"create": "echo one"}))
	news := f.inputs(t, object{"create": "echo two", "delete": "echo three", "addPreviousOutputInEnv": false})
	updated := must(f.Update(t.Context(), &rpc.UpdateRequest{Urn: urn, Olds: created.Properties, News: news}))
	must(f.Delete(t.Context(), &rpc.DeleteRequest{Urn: urn, Properties: updated.Properties}))
	if !slices.Equal(f.logged, []string{"one", "two", "three"}) {
		t.Errorf("logged %q", f.logged)
	}
}

func TestPreviewRunsNothing(t *testing.T) {
	f := newFixture(t)
	created := must(f.Create(t.Context(), &rpc.CreateRequest{Urn: urn, Preview: true, Properties: f.inputs(t, object{"create": "false"})}))
	if stdout := must(unmarshal(created.Properties))["stdout"]; !stdout.IsComputed() {
		t.Errorf("stdout = %v", stdout)
	}
}

func TestDiff(t *testing.T) {
	f := newFixture(t)
	created := must(f.create(t, object{"create": "true"}))
	for name, test := range map[string]struct {
		news            object
		diffs, replaces []string
	}{
		"nothing":      {news: object{"create": "true"}},
		"script":       {news: object{"create": ":"}, diffs: []string{"create"}},
		"connection":   {news: object{"create": "true", "connection": object{"host": "localhost"}}, diffs: []string{"connection"}},
		"new triggers": {news: object{"create": "true", "triggers": []string{"a"}}, diffs: []string{"triggers"}, replaces: []string{"triggers"}},
	} {
		diff := must(f.Diff(t.Context(), &rpc.DiffRequest{Urn: urn, Olds: created.Properties, News: f.inputs(t, test.news)}))
		if !slices.Equal(diff.Diffs, test.diffs) || !slices.Equal(diff.Replaces, test.replaces) {
			t.Errorf("%s: %v", name, diff)
		}
	}
}

func TestFailures(t *testing.T) {
	for name, test := range map[string]struct {
		inputs, connection object
		want               string
	}{
		"the script fails": {
			inputs: object{"create": "echo secret; exit 3", "logging": "none"},
			want:   "Process exited with status 3: running \"echo secret; exit 3\":\nsecret\n",
		},
		"a variable is refused": {
			inputs: object{"create": "true", "environment": object{"A": "b"}},
			want:   `could not set environment variable "A": ssh: setenv failed`,
		},
		"the host key is another": {
			inputs:     object{"create": "true"},
			connection: object{"hostKey": string(ssh.MarshalAuthorizedKey(newHostKey().PublicKey()))},
			want:       "after 1 failed attempts: ssh: handshake failed: ssh: host key mismatch",
		},
		"the agent's path is empty": {
			inputs:     object{"create": "true"},
			connection: object{"agentSocketPath": ""},
			want:       "dial unix: missing address",
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t)
			maps.Copy(f.connection, test.connection)
			if _, err := f.create(t, test.inputs); err == nil || err.Error() != test.want {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}
