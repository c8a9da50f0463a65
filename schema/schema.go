// Package schema holds the JSON Schema of stack files, which gives editors completion, help and checks.
package schema

import _ "embed" // for Stack

// Stack is the schema. `go run ./internal/generate` makes it from the Go types.
//
//go:embed stack.schema.json
var Stack []byte
