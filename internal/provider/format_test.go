package provider_test

import (
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/internal/provider"
)

type property struct {
	Type   string
	Ref    string `json:"$ref"`
	Items  *property
	Values *property `json:"additionalProperties"`
}

func (p property) String() string {
	switch {
	case p.Items != nil:
		return "list of " + p.Items.String()
	case p.Values != nil:
		return "map of " + p.Values.String()
	default:
		return p.Type + strings.TrimPrefix(p.Ref, "#/types/")
	}
}

// storedFields lists every field that a stack's state can hold, with its type.
func storedFields(t *testing.T) (fields []string) {
	t.Helper()
	served, err := provider.New("0.0.0", nil).GetSchema(t.Context(), &rpc.GetSchemaRequest{})
	var schema struct {
		Resources, Types map[string]struct{ InputProperties, Properties map[string]property }
	}
	if err != nil || json.Unmarshal([]byte(served.GetSchema()), &schema) != nil {
		t.Fatal("the provider serves no schema: ", err)
	}
	add := func(owner string, properties map[string]property) {
		for name, p := range properties {
			fields = append(fields, strings.ReplaceAll(fmt.Sprintf("%s %s: %s", owner, name, p), "k3svm:", ""))
		}
	}
	for token, resource := range schema.Resources {
		add(token+" input", resource.InputProperties)
		add(token+" output", resource.Properties)
	}
	for token, object := range schema.Types {
		add(token, object.Properties)
	}
	return fields
}

// What users stored with a release must open in every later one. So a line of the file is never changed or
// removed, unless a tested migration comes with it.
func TestTheStateFormatOnlyGrows(t *testing.T) {
	const path = "testdata/state-format-1.txt"
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	released, current := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' }), storedFields(t)
	for _, field := range released {
		if !slices.Contains(current, field) {
			t.Errorf("a released state can hold %q, which is no longer read", field)
		}
	}
	for _, field := range slices.Sorted(slices.Values(current)) {
		if !slices.Contains(released, field) {
			t.Errorf("add to %s: %s", path, field)
		}
	}
}
