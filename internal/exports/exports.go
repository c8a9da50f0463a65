// Package exports turns a struct of outputs into the map that Pulumi takes, so that the same struct can give the schema.
package exports

import (
	"encoding"
	"reflect"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/internal/props"
)

// Map names fields by their json tags, and leaves out those behind a nil pointer.
// An empty list stays a list, so that a playbook can loop over it.
func Map(outputs any) pulumi.Map {
	v, all := reflect.ValueOf(outputs), pulumi.Map{}
	for name, field := range props.Fields(v.Type()) {
		if value, err := v.FieldByIndexErr(field.Index); err == nil && (value.Kind() != reflect.Pointer || !value.IsNil()) {
			all[name] = input(reflect.Indirect(value))
		}
	}
	return all
}

func input(v reflect.Value) pulumi.Input {
	switch value := v.Interface().(type) {
	case pulumi.Input:
		return value
	case encoding.TextMarshaler:
		// These are addresses, which never fail, and give empty text for none.
		text, _ := value.MarshalText()
		return pulumi.String(text)
	}
	switch v.Kind() {
	case reflect.Struct:
		return Map(v.Interface())
	case reflect.Map:
		entries := pulumi.Map{}
		for key, value := range v.Seq2() {
			entries[key.String()] = input(value)
		}
		return entries
	case reflect.Slice:
		items := pulumi.Array{}
		for i := range v.Len() {
			items = append(items, input(v.Index(i)))
		}
		return items
	default:
		return pulumi.String(v.String())
	}
}
