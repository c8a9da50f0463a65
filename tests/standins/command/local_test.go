package main

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/common/resource/plugin"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"google.golang.org/protobuf/types/known/structpb"
)

const localURN = "urn:pulumi:dev::site::command:local:Command::playbook"

func properties(given object) *structpb.Struct {
	return must(plugin.MarshalProperties(resource.NewPropertyMapFromMap(given), wire))
}

func stdoutOf(state *structpb.Struct) string { return state.Fields["stdout"].GetStringValue() }

func createLocally(t *testing.T, p *provider, given object) (*rpc.CreateResponse, error) {
	checked, err := p.Check(t.Context(), &rpc.CheckRequest{Urn: localURN, News: properties(given)})
	if err != nil {
		return nil, err
	}
	return p.Create(t.Context(), &rpc.CreateRequest{Urn: localURN, Properties: checked.Inputs})
}

func TestLocalInputs(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "file"), []byte("here"), 0o600); err != nil {
		t.Fatal(err)
	}
	t.Setenv("INHERITED", "kept")
	t.Setenv("OVERRIDDEN", "old")
	for want, inputs := range map[string]object{
		"here":     {"create": "cat file", "dir": dir},
		"kept new": {"create": "echo $INHERITED $OVERRIDDEN", "environment": object{"OVERRIDDEN": "new"}},
		"a $b; c":  {"create": "$b; c", "interpreter": []string{"echo", "a"}},
		"line\n":   {"create": "cat", "stdin": "line\n\n"},
	} {
		created := must(createLocally(t, newFixture(t).provider, inputs))
		if got := stdoutOf(created.Properties); got != want {
			t.Errorf("%v printed %q, want %q", inputs, got, want)
		}
	}
}

func TestLocalLogging(t *testing.T) {
	for logging, want := range map[string][]string{"stdoutAndStderr": {"err", "out"}, "stdout": {"out"}, "stderr": {"err"}, "none": nil} {
		f := newFixture(t)
		must(createLocally(t, f.provider, object{"create": "echo out; echo err >&2", "logging": logging}))
		if slices.Sort(f.logged); !slices.Equal(f.logged, want) {
			t.Errorf("%s logged %q", logging, f.logged)
		}
	}
}

func TestLocalUpdateSeesThePreviousOutput(t *testing.T) {
	p := newFixture(t).provider
	created := must(createLocally(t, p, object{"create": "echo one"}))
	for add, want := range map[bool]string{true: "after one", false: "after"} {
		news := properties(object{"create": "echo after $PULUMI_COMMAND_STDOUT", "addPreviousOutputInEnv": add})
		updated := must(p.Update(t.Context(), &rpc.UpdateRequest{Urn: localURN, Olds: created.Properties, News: news}))
		if got := stdoutOf(updated.Properties); got != want {
			t.Errorf("printed %q, want %q", got, want)
		}
	}
}

func TestLocalDiffSeesOnlyAChangedTrigger(t *testing.T) {
	p := newFixture(t).provider
	created := must(createLocally(t, p, object{"create": "echo one", "triggers": []string{"a"}}))
	for trigger, want := range map[string][]string{"a": nil, "b": {"triggers[0]"}} {
		news := properties(object{"create": "echo one", "triggers": []string{trigger}})
		if diff := must(p.Diff(t.Context(), &rpc.DiffRequest{Urn: localURN, Olds: created.Properties, News: news})); !slices.Equal(diff.Diffs, want) {
			t.Errorf("trigger %s: %v", trigger, diff)
		}
	}
}

func TestLocalFailures(t *testing.T) {
	for want, inputs := range map[string]object{
		"exit status 3: running \"echo secret; exit 3\":\nsecret\n": {"create": "echo secret; exit 3", "logging": "none"},
		"executable file not found":                                 {"create": "true", "interpreter": []string{"no-such-program"}},
		"no such file or directory":                                 {"create": "true", "dir": filepath.Join(t.TempDir(), "absent")},
		"connection is for a remote command":                        {"create": "true", "connection": object{"host": "127.0.0.1"}},
	} {
		if _, err := createLocally(t, newFixture(t).provider, inputs); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
