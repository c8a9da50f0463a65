package components

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/internals"
)

// after keeps a value unknown until the resource exists.
func after(resource pulumi.CustomResource, value pulumi.StringOutput) pulumi.StringOutput {
	return pulumi.All(value, resource.ID()).ApplyT(func(values []any) string { return values[0].(string) }).(pulumi.StringOutput)
}

// eventually runs work beside the program, which waits for it at its end.
func eventually(ctx *pulumi.Context, work func() (any, error)) pulumi.Output {
	output, resolve, reject := ctx.NewOutput()
	go func() {
		if value, err := work(); err != nil {
			reject(err)
		} else {
			resolve(value)
		}
	}()
	return output
}

// withoutDependencies waits for a secret but records no dependency on where it came from. The engine creates
// a provider even when --target leaves out what it depends on, and then writes a state that it can't read.
func withoutDependencies(ctx *pulumi.Context, secret pulumi.StringOutput) pulumi.StringOutput {
	return eventually(ctx, func() (any, error) {
		result, err := internals.UnsafeAwaitOutput(ctx.Context(), secret)
		if !result.Known {
			return pulumi.UnsafeUnknownOutput(nil), err
		}
		return pulumi.ToSecret(result.Value), err
	}).ApplyT(func(value any) string { return value.(string) }).(pulumi.StringOutput)
}
