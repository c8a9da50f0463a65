// Package help has the doc comments of the types that users see, for editors and for other languages' SDKs.
package help

import (
	_ "embed" // for help.json
	"encoding/json"
	"reflect"
	"sync"
)

// `go run ./internal/generate` writes this.
//
//go:embed help.json
var generated []byte

// Texts holds comments by package.Type and package.Type.Field.
type Texts map[string]string

// Generated returns the comments as of the last `make docs`.
var Generated = sync.OnceValue(func() (texts Texts) {
	if err := json.Unmarshal(generated, &texts); err != nil {
		panic(err)
	}
	return texts
})

// Of returns the comment of a type, or of a field that it has or embeds.
func (texts Texts) Of(owner reflect.Type, field string) string {
	found, isField := owner.FieldByName(field)
	if !isField {
		return texts[owner.String()]
	}
	if depth := len(found.Index) - 1; depth > 0 {
		if owner = owner.FieldByIndex(found.Index[:depth]).Type; owner.Kind() == reflect.Pointer {
			owner = owner.Elem()
		}
	}
	return texts[owner.String()+"."+field]
}
