package rehearsal_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/rehearsal"
	"github.com/k3svm/k3svm/internal/resources"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/internal/state/statetest"
)

func TestAnEditShowsOnTheMachinesThatItConcerns(t *testing.T) {
	built := statetest.State(t, statetest.File)
	for _, c := range []struct{ old, edited, want string }{
		{"", "", ""},
		{"memory: 4GiB", "memory: 4096Mi", ""},
		{"memory: 4GiB", "memory: 8GiB", "prod-app-1"},
		{"count: 1,", "count: 0,", "prod-app-1"},
		// The plan holds neither of these.
		{"address: 192.0.2.3", "address: 192.0.2.3, packages: [htop]", "dns"},
		{"count: 3,", "count: 3, commands: [date],", "prod-cp-1 prod-cp-2 prod-cp-3"},
	} {
		result, err := rehearsal.Run(t.Context(), statetest.Config(t, strings.Replace(statetest.File, c.old, c.edited, 1)), built)
		var concerned []string
		for _, m := range built.Sites[0].Plan.Machines() {
			if slices.ContainsFunc(result.Changes, func(c rehearsal.Change) bool { return c.Concerns(m.Name) }) {
				concerned = append(concerned, m.Name)
			}
		}
		if got := strings.Join(concerned, " "); err != nil || got != c.want || c.want == "" && len(result.Changes) > 0 {
			t.Errorf("%q concerns %q, want %q: %v, %v", c.edited, got, c.want, result.Changes, err)
		}
	}
}

func TestWhatAFailedUpdateLeftUndoneIsPending(t *testing.T) {
	result, err := rehearsal.Run(t.Context(), statetest.Config(t, statetest.File), statetest.State(t, statetest.File, resources.Plan, resources.Keys))
	machine := rehearsal.Change{Action: rehearsal.Create, Key: state.Key{Type: resources.Machine, Name: "dns"}}
	if err != nil || !slices.Contains(result.Changes, machine) || slices.ContainsFunc(result.Changes, func(c rehearsal.Change) bool { return c.Type == resources.Plan }) {
		t.Errorf("got %v, %v", result.Changes, err)
	}
}

func TestANewStackHasAPlanAndPlugins(t *testing.T) {
	result, err := rehearsal.Run(t.Context(), statetest.Config(t, statetest.File), state.State{})
	if err != nil || len(result.Plan.Machines()) != 7 || len(result.Plugins) != 2 || result.Plugins["command"] == "" || result.Plugins["kubernetes"] == "" {
		t.Errorf("got %d machines, %v, %v", len(result.Plan.Machines()), result.Plugins, err)
	}
}

func TestFilesAndVariablesAreRead(t *testing.T) {
	t.Setenv("K3SVM_TEST_TOKEN", "")
	file := strings.Replace(statetest.File, "address: 192.0.2.3", "address: 192.0.2.3, commands: [{run: date, env: {TOKEN: {env: K3SVM_TEST_TOKEN}}}]", 1) +
		"  site:ssh: {authorizedKeys: [./missing.pub]}\n"
	_, err := rehearsal.Run(t.Context(), statetest.Config(t, file), state.State{})
	problems, _ := errors.AsType[spec.Problems](err)
	if len(problems) != 2 || !strings.Contains(err.Error(), "K3SVM_TEST_TOKEN is unset") || !strings.Contains(err.Error(), "missing.pub") {
		t.Errorf("got %v", err)
	}
}
