package protocol

import (
	"context"
	"encoding"
	"encoding/json"
	"path"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/secret"
)

type packageSchema struct {
	Name        string                  `json:"name"`
	Version     string                  `json:"version"`
	Description string                  `json:"description,omitempty"`
	Resources   map[string]objectSchema `json:"resources"`
	Types       map[string]objectSchema `json:"types"`
}

type objectSchema struct {
	Type           string                `json:"type"`
	Description    string                `json:"description,omitempty"`
	IsComponent    bool                  `json:"isComponent,omitempty"`
	Inputs         map[string]typeSchema `json:"inputProperties,omitempty"`
	RequiredInputs []string              `json:"requiredInputs,omitempty"`
	Properties     map[string]typeSchema `json:"properties,omitempty"`
	Required       []string              `json:"required,omitempty"`
}

type typeSchema struct {
	Type        string       `json:"type,omitempty"`
	Description string       `json:"description,omitempty"`
	Ref         string       `json:"$ref,omitempty"`
	Items       *typeSchema  `json:"items,omitempty"`
	Values      *typeSchema  `json:"additionalProperties,omitempty"`
	OneOf       []typeSchema `json:"oneOf,omitempty"`
	Secret      bool         `json:"secret,omitempty"`
}

const internalNote = "Internal: the components declare this, and a program never should."

// GetSchema derives the package's schema from the Go types of its resources and components.
func (s *Server) GetSchema(context.Context, *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	schema := packageSchema{s.name, s.version, s.components.Description, map[string]objectSchema{}, map[string]objectSchema{}}
	stored := describer{schema: schema, Components: Components{
		Module: func(t reflect.Type) string { return path.Base(t.PkgPath()) },
		Help: func(_ reflect.Type, field string) string {
			if field != "" {
				return ""
			}
			return internalNote
		},
	}}
	for token, handler := range s.handlers {
		_, description, args, state := handler.describe()
		object := stored.object(state)
		object.Description, object.Inputs = internalNote+"\n\n"+description, stored.object(args).Properties
		schema.Resources[token] = object
	}
	for _, c := range s.components.List {
		inputs := describer{schema: schema, Components: s.components}.object(c.Inputs)
		object := describer{schema: schema, Components: s.components, alwaysSet: true}.object(c.Outputs)
		object.IsComponent, object.Description, object.Inputs, object.RequiredInputs = true, inputs.Description, inputs.Properties, c.Required
		schema.Resources[c.Token] = object
	}
	text, err := json.Marshal(schema)
	return &rpc.GetSchemaResponse{Schema: string(text)}, err
}

// describer adds the types that it meets to the schema.
type describer struct {
	Components
	schema packageSchema
	// alwaysSet holds for outputs: only a field behind a pointer may be absent.
	alwaysSet bool
}

func (d describer) object(t reflect.Type) objectSchema {
	object := objectSchema{Type: "object", Description: d.Help(t, ""), Properties: map[string]typeSchema{}}
	for name, field := range props.Fields(t) {
		property := d.typeOf(field.Type)
		property.Description = d.Help(t, field.Name)
		property.Secret = field.Type == reflect.TypeFor[secret.Text]() || field.Tag.Get("secret") == "true"
		object.Properties[name] = property
		if zero, err := reflect.Zero(t).FieldByIndexErr(field.Index); d.alwaysSet && err == nil && zero.Kind() != reflect.Pointer {
			object.Required = append(object.Required, name)
		}
	}
	return object
}

func (d describer) typeOf(t reflect.Type) typeSchema {
	if output, is := reflect.Zero(t).Interface().(pulumi.Output); is {
		return d.typeOf(output.ElementType())
	}
	if block, mayBeText := d.BlockForms[t]; mayBeText {
		return typeSchema{OneOf: []typeSchema{{Type: "string"}, d.reference(block)}}
	}
	if t.Kind() == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return typeSchema{Type: "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return d.typeOf(t.Elem())
	case reflect.Bool:
		return typeSchema{Type: "boolean"}
	case reflect.Interface:
		return typeSchema{Ref: "pulumi.json#/Any"}
	case reflect.Slice:
		return typeSchema{Type: "array", Items: new(d.typeOf(t.Elem()))}
	case reflect.Map:
		return typeSchema{Type: "object", Values: new(d.typeOf(t.Elem()))}
	case reflect.Struct:
		return d.reference(t)
	default:
		return typeSchema{Type: "integer"}
	}
}

func (d describer) reference(t reflect.Type) typeSchema {
	token := d.schema.Name + ":" + d.Module(t) + ":" + t.Name()
	d.schema.Types[token] = d.object(t)
	return typeSchema{Ref: "#/types/" + token}
}
