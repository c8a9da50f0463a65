// Package protocol serves typed Go resources over Pulumi's provider protocol,
// so that no resource handles property maps, secrets or unknowns itself.
package protocol

import (
	"context"
	"slices"
)

// Resource is the behaviour of one resource type with inputs A and outputs S.
// Create is required. Without Read, Update or Delete, those steps succeed and change nothing.
type Resource[A, S any] struct {
	Token       string
	Description string
	// ReplaceOn names the inputs whose change replaces the resource. Any other change updates it.
	ReplaceOn []string
	// Volatile names the outputs that an update may change, and so a preview doesn't know.
	Volatile []string

	// Seen is told that the program declares a resource of this type.
	Seen func()
	// Admit runs before Create, in previews too, unless an input is unknown. Its error refuses the creation.
	Admit func(context.Context, A) error
	// Review runs whenever the program declares a resource that exists, in previews too.
	// Its error refuses the change.
	Review func(context.Context, Change[A, S]) (Verdict, error)

	// Create may return an id with its error, to record something half made. Update then finishes it.
	Create func(context.Context, A) (id string, state S, err error)
	// Read returns nil if the resource is gone.
	Read   func(context.Context, Stored[A, S]) (*S, error)
	Update func(context.Context, Change[A, S]) (S, error)
	Delete func(context.Context, Stored[A, S]) error
}

// Stored is a resource as the stack's state has it.
type Stored[A, S any] struct {
	ID    string
	Args  A
	State S
	// Declared is set if the program declares the resource in this run. A delete is then half of a replacement.
	Declared bool
}

// Change is a stored resource and the inputs that the program now gives it.
type Change[A, S any] struct {
	Stored[A, S]
	New A
	// Changed names the inputs that differ or are unknown.
	Changed []string
	// Unknown is set in a preview where some input is not known yet. That input is zero in New.
	Unknown bool
}

// Has reports whether any of the inputs is among the changed ones.
func (c Change[A, S]) Has(inputs ...string) bool {
	return slices.ContainsFunc(inputs, func(input string) bool { return slices.Contains(c.Changed, input) })
}

// Verdict is what a review adds to the difference between old and new inputs.
type Verdict struct {
	// Outdated names things outside the inputs that an update must mend.
	Outdated []string
	// Replace turns an update into a replacement.
	Replace bool
}
