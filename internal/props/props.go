// Package props converts typed Go structs to Pulumi property maps and back.
// Fields are named by their json tags, zero values are left out, and a secret.Text becomes a Pulumi secret.
package props

import (
	"bytes"
	"encoding"
	"encoding/json"
	"fmt"
	"iter"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"

	"github.com/k3svm/k3svm/internal/secret"
)

// Encode turns a struct into a property map.
func Encode(value any) resource.PropertyMap { return encode(reflect.ValueOf(value)).ObjectValue() }

func encode(v reflect.Value) resource.PropertyValue {
	switch value := v.Interface().(type) {
	case nil:
		return resource.NewNullProperty()
	case secret.Text:
		return resource.MakeSecret(resource.NewProperty(string(value)))
	case encoding.TextMarshaler:
		text, err := value.MarshalText()
		if err != nil {
			panic(fmt.Sprintf("encoding a %T: %v", value, err))
		}
		return resource.NewProperty(string(text))
	}
	switch v.Kind() {
	case reflect.Pointer, reflect.Interface:
		return encode(v.Elem())
	case reflect.Struct:
		object := resource.PropertyMap{}
		for name, field := range Fields(v.Type()) {
			if value := v.FieldByIndex(field.Index); !isEmpty(value) {
				object[resource.PropertyKey(name)] = encode(value)
			}
		}
		return resource.NewProperty(object)
	case reflect.Map:
		object := resource.PropertyMap{}
		for key, value := range v.Seq2() {
			object[resource.PropertyKey(key.String())] = encode(value)
		}
		return resource.NewProperty(object)
	case reflect.Slice:
		items := make([]resource.PropertyValue, v.Len())
		for i := range items {
			items[i] = encode(v.Index(i))
		}
		return resource.NewProperty(items)
	case reflect.String:
		return resource.NewProperty(v.String())
	case reflect.Bool:
		return resource.NewProperty(v.Bool())
	default:
		return resource.NewProperty(v.Convert(reflect.TypeFor[float64]()).Float())
	}
}

func isEmpty(v reflect.Value) bool {
	return v.IsZero() || (v.Kind() == reflect.Map || v.Kind() == reflect.Slice) && v.Len() == 0
}

// Fields ranges over a struct's stored fields by name, those of embedded structs included.
func Fields(t reflect.Type) iter.Seq2[string, reflect.StructField] {
	return func(yield func(string, reflect.StructField) bool) {
		for _, field := range reflect.VisibleFields(t) {
			name := field.Tag.Get("json")
			if name != "" && name != "-" && !yield(name, field) {
				return
			}
		}
	}
}

// Decode fills a struct from a property map. An unknown value leaves its field at zero.
// A key that the struct lacks is an error: dropping it would lose what a newer release stored.
func Decode[T any](object resource.PropertyMap) (T, error) {
	var result T
	text, err := json.Marshal(object.MapRepl(nil, plain))
	if err != nil {
		return result, err
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&result)
	return result, err
}

func plain(v resource.PropertyValue) (any, bool) {
	switch {
	case v.IsSecret():
		return v.SecretValue().Element.MapRepl(nil, plain), true
	case v.IsComputed():
		return nil, true
	default:
		return nil, false
	}
}
