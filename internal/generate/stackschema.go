package main

import (
	"maps"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/k3svm/k3svm/internal/help"
	"github.com/k3svm/k3svm/internal/spec"
)

// node is a JSON Schema, in draft 7, which editors know best.
type node struct {
	Schema      string          `json:"$schema,omitempty"`
	Title       string          `json:"title,omitempty"`
	Description string          `json:"description,omitempty"`
	Ref         string          `json:"$ref,omitempty"`
	Type        []string        `json:"type,omitempty"`
	Pattern     string          `json:"pattern,omitempty"`
	MaxLength   *int            `json:"maxLength,omitempty"`
	AllOf       []node          `json:"allOf,omitempty"`
	AnyOf       []node          `json:"anyOf,omitempty"`
	Items       *node           `json:"items,omitempty"`
	Required    []string        `json:"required,omitempty"`
	Properties  map[string]node `json:"properties,omitempty"`
	Patterns    map[string]bool `json:"patternProperties,omitempty"`
	// Others is a node, or false.
	Others      any             `json:"additionalProperties,omitempty"`
	Definitions map[string]node `json:"definitions,omitempty"`
}

func ref(name string) node { return node{Ref: "#/definitions/" + name} }

// described wraps a reference, beside which draft 7 ignores all else.
func described(n node, text string) node {
	if n.Ref != "" {
		n = node{AllOf: []node{n}}
	}
	n.Description = text
	return n
}

// stackSchema accepts the shapes that spec.Decode accepts. What the values mean is for `k3svm check`.
func stackSchema(texts help.Texts) node {
	w := writer{texts, map[string]node{
		"text":    {Type: []string{"string", "number", "boolean", "null"}},
		"integer": {Type: []string{"integer", "string", "null"}, Pattern: `^(\s*[-+]?[0-9]+\s*)?$`},
		"boolean": {Type: []string{"boolean", "string", "null"}, Pattern: `^(\s*(` + anyCase(slices.Sorted(maps.Keys(spec.Booleans))) + `)\s*)?$`},
		"secure": {
			Description: "A value that `pulumi config set --secret` has encrypted.", Type: []string{"object"},
			Properties: map[string]node{"secure": {Type: []string{"string"}}}, Required: []string{"secure"}, Others: false,
		},
	}}
	site := w.block(reflect.TypeFor[spec.Site]())
	config := node{Description: "The stack's settings.", Type: []string{"object", "null"}, Properties: map[string]node{}, Others: false}
	for key, property := range site.Properties {
		// Pulumi gives a key with no namespace the project's.
		config.Properties[key], config.Properties[string(spec.Root(key))] = property, property
	}
	config.Patterns = map[string]bool{otherNamespace(): true}
	return node{
		Schema: "http://json-schema.org/draft-07/schema#", Title: "A k3svm stack file",
		Type: []string{"object"}, Properties: map[string]node{"config": config}, Definitions: w.definitions,
	}
}

// otherNamespace matches keys such as kubernetes:context. Not every validator has lookahead.
func otherNamespace() string {
	alternatives := []string{spec.Namespace + "[^:]+"}
	for i, letter := range spec.Namespace {
		alternatives = append(alternatives, spec.Namespace[:i]+"([^:"+string(letter)+"][^:]*)?")
	}
	return "^(" + strings.Join(alternatives, "|") + "):"
}

func anyCase(words []string) string {
	var pattern strings.Builder
	for _, letter := range strings.Join(words, "|") {
		if letter == '|' {
			pattern.WriteRune(letter)
		} else {
			pattern.WriteString("[" + string(letter) + string(unicode.ToUpper(letter)) + "]")
		}
	}
	return pattern.String()
}

type writer struct {
	texts       help.Texts
	definitions map[string]node
}

// container also takes a key with no value, as in `libvirt:`, which Pulumi may rewrite as empty text.
func container(n node) node {
	n.Type, n.MaxLength = []string{"object", "null", "string"}, new(0)
	return n
}

func (w writer) block(t reflect.Type) node {
	block := container(node{Description: w.texts.Of(t, ""), Properties: map[string]node{}, Others: false})
	for key, field := range spec.Fields(t) {
		block.Properties[key] = described(w.value(field.Type), w.texts.Of(t, field.Name))
	}
	return block
}

func (w writer) define(t reflect.Type, definition node) node {
	w.definitions[t.Name()] = definition
	return ref(t.Name())
}

func (w writer) value(t reflect.Type) node {
	if block, mayBeText := spec.BlockForms[t]; mayBeText {
		forms := []node{ref("text"), w.block(block)}
		if t == reflect.TypeFor[spec.Credential]() {
			forms[1].Required = []string{"env"}
			forms = append(forms, ref("secure"))
		}
		return w.define(t, node{AnyOf: forms})
	}
	switch t.Kind() {
	case reflect.Pointer:
		return w.value(t.Elem())
	case reflect.Struct:
		return w.define(t, w.block(t))
	case reflect.Map:
		return container(node{Others: w.value(t.Elem())})
	case reflect.Slice:
		item := w.value(t.Elem())
		return node{AnyOf: []node{{Type: []string{"array"}, Items: &item}, item}}
	case reflect.Interface:
		return node{}
	case reflect.Int:
		return ref("integer")
	case reflect.Bool:
		return ref("boolean")
	default:
		return ref("text")
	}
}
