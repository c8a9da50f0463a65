package protocol

import (
	"context"
	"encoding"
	"encoding/json"
	"path"
	"reflect"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"

	"github.com/k3svm/k3svm/internal/props"
	"github.com/k3svm/k3svm/internal/secret"
)

type packageSchema struct {
	Name      string                  `json:"name"`
	Version   string                  `json:"version"`
	Resources map[string]objectSchema `json:"resources"`
	Types     map[string]objectSchema `json:"types"`
}

type objectSchema struct {
	Type        string                `json:"type"`
	Description string                `json:"description,omitempty"`
	Inputs      map[string]typeSchema `json:"inputProperties,omitempty"`
	Properties  map[string]typeSchema `json:"properties,omitempty"`
}

type typeSchema struct {
	Type   string      `json:"type,omitempty"`
	Ref    string      `json:"$ref,omitempty"`
	Items  *typeSchema `json:"items,omitempty"`
	Values *typeSchema `json:"additionalProperties,omitempty"`
	Secret bool        `json:"secret,omitempty"`
}

// GetSchema derives the package's schema from the resources' Go types.
func (s *Server) GetSchema(context.Context, *rpc.GetSchemaRequest) (*rpc.GetSchemaResponse, error) {
	schema := packageSchema{s.name, s.version, map[string]objectSchema{}, map[string]objectSchema{}}
	for token, handler := range s.handlers {
		_, description, args, state := handler.describe()
		schema.Resources[token] = objectSchema{"object", description, schema.properties(args), schema.properties(state)}
	}
	text, err := json.Marshal(schema)
	return &rpc.GetSchemaResponse{Schema: string(text)}, err
}

func (p packageSchema) properties(t reflect.Type) map[string]typeSchema {
	properties := map[string]typeSchema{}
	for name, field := range props.Fields(t) {
		property := p.typeOf(field.Type)
		property.Secret = field.Type == reflect.TypeFor[secret.Text]()
		properties[name] = property
	}
	return properties
}

func (p packageSchema) typeOf(t reflect.Type) typeSchema {
	if t.Kind() == reflect.String || t.Implements(reflect.TypeFor[encoding.TextMarshaler]()) {
		return typeSchema{Type: "string"}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return p.typeOf(t.Elem())
	case reflect.Bool:
		return typeSchema{Type: "boolean"}
	case reflect.Slice:
		return typeSchema{Type: "array", Items: new(p.typeOf(t.Elem()))}
	case reflect.Map:
		return typeSchema{Type: "object", Values: new(p.typeOf(t.Elem()))}
	case reflect.Struct:
		token := p.Name + ":" + path.Base(t.PkgPath()) + ":" + t.Name()
		p.Types[token] = objectSchema{Type: "object", Properties: p.properties(t)}
		return typeSchema{Ref: "#/types/" + token}
	default:
		return typeSchema{Type: "integer"}
	}
}
