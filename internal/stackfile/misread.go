package stackfile

import (
	"bytes"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/k3svm/k3svm/internal/spec"
)

// misread finds what Pulumi would drop or change without a word. Only the text shows it: the program gets the result.
func misread(text []byte) spec.Problems {
	var f finder
	documents := yaml.NewDecoder(bytes.NewReader(text))
	var first yaml.Node
	if documents.Decode(&first) != nil {
		return nil //nolint:nilerr // Pulumi's own loader says what is wrong with such a file.
	}
	for next := new(yaml.Node); documents.Decode(next) == nil; next = new(yaml.Node) {
		if len(entries(next)) > 0 {
			f.Add(spec.Path(fmt.Sprint("line ", next.Line)), "a second YAML document starts here, and Pulumi reads only the first.", "Remove the --- and join the two.")
		}
	}
	top := entries(&first)
	config := entries(top["config"])
	for _, key := range slices.Sorted(maps.Keys(top)) {
		if strings.HasPrefix(key, spec.Namespace+":") {
			f.Add(spec.Path(key), "this key is outside `config:`, so it would be ignored.", "Indent it below a line `config:`.")
		}
	}
	fields := spec.Fields(reflect.TypeFor[spec.Site]())
	for _, key := range spec.Keys() {
		at := spec.Root(key)
		if config[key] != nil && config[string(at)] != nil {
			f.Add(at, fmt.Sprintf("this is also set as %s, and Pulumi would take either one.", key), "Join the two.")
		}
		f.walk(at, config[key], fields[key].Type)
		f.walk(at, config[string(at)], fields[key].Type)
	}
	return f.Problems
}

// entries has merge keys applied. It is empty for all but a block.
func entries(n *yaml.Node) map[string]*yaml.Node {
	var values map[string]yaml.Node
	if n == nil || n.Decode(&values) != nil {
		return nil
	}
	nodes := map[string]*yaml.Node{}
	for key, value := range values {
		nodes[key] = &value
	}
	return nodes
}

type finder struct{ spec.Problems }

// walk leaves free-form values alone: Helm and k3s read YAML in the same way.
func (f *finder) walk(at spec.Path, n *yaml.Node, t reflect.Type) {
	switch {
	case n == nil || t.Kind() == reflect.Interface:
	case n.Kind == yaml.AliasNode:
		f.walk(at, n.Alias, t)
	case t.Kind() == reflect.Pointer:
		f.walk(at, n, t.Elem())
	case t.Kind() == reflect.Slice && n.Kind == yaml.SequenceNode:
		for i, item := range n.Content {
			f.walk(at.Index(i), item, t.Elem())
		}
	case t.Kind() == reflect.Slice:
		f.walk(at.Index(0), n, t.Elem())
	case n.Kind == yaml.ScalarNode:
		f.scalar(at, n, t)
	case t.Kind() == reflect.Map || t.Kind() == reflect.Struct:
		block := entries(n)
		for _, key := range slices.Sorted(maps.Keys(block)) {
			// No number is a full version, and the plan says how to write one.
			if t.Kind() == reflect.Map {
				f.walk(at.Key(key), block[key], t.Elem())
			} else if field, known := spec.Fields(t)[key]; known && key != "version" {
				f.walk(at.Key(key), block[key], field.Type)
			}
		}
	}
}

func (f *finder) scalar(at spec.Path, n *yaml.Node, t reflect.Type) {
	var value any
	if n.Decode(&value) != nil || value == nil || n.ShortTag() == "!!str" {
		return
	}
	read := fmt.Sprint(value)
	// Every number reaches the program as a float.
	if number, err := strconv.ParseFloat(read, 64); err == nil {
		read, _ = spec.Text(number)
	}
	_, mayBeText := spec.BlockForms[t]
	switch decimal, err := strconv.Atoi(n.Value); {
	case read == n.Value:
	case t.Kind() == reflect.Int && err == nil && strconv.Itoa(decimal) != read && n.Value[0] == '0':
		f.Add(at, fmt.Sprintf("YAML takes %s for an octal number, so it would be %s.", n.Value, read), fmt.Sprintf("Write %d.", decimal))
	case t.Kind() == reflect.String:
		f.Add(at, fmt.Sprintf("YAML would turn %s into %s.", n.Value, read), fmt.Sprintf("Write %q, with the quotes.", n.Value))
	case mayBeText:
		// It may be a secret, so it is not repeated.
		f.Add(at, "YAML would take this for a number or a date, and spell it in another way.", "Put it in quotes.")
	}
}
