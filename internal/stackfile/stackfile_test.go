package stackfile_test

import (
	"reflect"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/stackfile"
	"github.com/k3svm/k3svm/internal/stackfile/stackfiletest"
)

func load(text string) (plan.Plan, error) {
	config, err := stackfile.Parse([]byte(text))
	if err != nil {
		return plan.Plan{}, err
	}
	return plan.Load(config)
}

func TestEveryWayToTypeAStackGivesTheSamePlan(t *testing.T) {
	want, err := load(stackfiletest.Plain)
	if err != nil || len(want.Machines()) != 2 {
		t.Fatalf("%d machines, %v", len(want.Machines()), err)
	}
	for name, text := range stackfiletest.Same {
		if got, err := load(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: %v\n%+v", name, err, got)
		}
	}
}

func TestWhatWouldBeMisreadIsRefused(t *testing.T) {
	for name, refusal := range stackfiletest.Refused {
		if _, err := load(refusal.Text); err == nil || !strings.Contains(err.Error(), refusal.Reason) || strings.Contains(err.Error(), "123") {
			t.Errorf("%s: want %q, got %v", name, refusal.Reason, err)
		}
	}
}

func TestAPastedFenceIsNamed(t *testing.T) {
	if _, err := load("```yaml\n" + stackfiletest.Plain + "```\n"); err == nil || !strings.HasPrefix(err.Error(), "line 1 is a Markdown fence") {
		t.Errorf("got %v", err)
	}
}

func TestASecretIsRefusedWhereItWouldBeStoredInTheClear(t *testing.T) {
	for _, line := range []string{"site:ssh: {secure: v1:abc}", "site:ssh: {user: {secure: v1:abc}}", "site:allowDelete: {secure: v1:abc}"} {
		if _, err := load(stackfiletest.Plain + "  " + line); err == nil || !strings.Contains(err.Error(), spec.NotSecret) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

// Any text gives a reason, or a plan that is the same each time and gives each machine a name of its own and an address.
func FuzzStackFile(f *testing.F) {
	f.Add(stackfiletest.Plain)
	for _, text := range stackfiletest.Same {
		f.Add(text)
	}
	for _, refusal := range stackfiletest.Refused {
		f.Add(refusal.Text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		p, err := load(text)
		if err != nil {
			return
		}
		if again, err := load(text); err != nil || !reflect.DeepEqual(p, again) {
			t.Fatalf("a second reading differs: %v", err)
		}
		seen := map[string]bool{}
		for _, m := range p.Machines() {
			if seen[m.Name] || !m.Address().Is4() {
				t.Fatalf("%s has the address %s, or is there twice", m.Name, m.Address())
			}
			seen[m.Name] = true
		}
	})
}
