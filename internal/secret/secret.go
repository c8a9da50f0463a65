// Package secret marks text that must stay out of logs, errors and plain state.
package secret

// Text is a secret string. It prints as a placeholder, and is stored as a Pulumi secret.
// Convert it with string(t) at the one place that needs the value.
type Text string

func (Text) String() string { return "[secret]" }

// GoString keeps the value out of %#v.
func (t Text) GoString() string { return t.String() }
