package construct

import (
	"maps"
	"reflect"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/common/resource"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/components"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/protocol"
	"github.com/k3svm/k3svm/internal/spec"
)

// readInputs reads a component's inputs as a site with that one cluster or guest. It first reads them as
// `k3svm check` reads a file, with the secrets hidden, which shows where they are and keeps them out of errors.
func readInputs(ctx *pulumi.Context, kind string, req protocol.Request) (spec.Site, components.SiteOptions, error) {
	blind, problems := spec.DecodeValues(asSite(kind, req, true))
	for i, p := range problems {
		if p.What == spec.NotSecret {
			problems[i].Fix = "Give a plain value. If a whole block is a secret, make only its secret fields so."
		}
	}
	if len(problems) > 0 {
		_, invalid := plan.Resolve(blind)
		return spec.Site{}, components.SiteOptions{}, problems.Then(invalid).Err()
	}
	site, problems := spec.DecodeValues(asSite(kind, req, false))
	site, given := takeCredentials(site)
	blind, declared := takeCredentials(blind)
	for _, at := range slices.Sorted(maps.Keys(declared)) {
		if !given[at].IsSet() {
			problems.Add(at, "the secret that feeds this is empty.", "Give it a value, or leave the field out.")
		}
	}
	// But for the credentials, only free-form values can hold a secret.
	options := components.SiteOptions{SecretValues: !reflect.DeepEqual(site, blind)}
	return site.WithCredentials(func(at spec.Path, _ spec.Credential) spec.Credential {
		return fed(ctx, given[at], req.Sources)
	}), options, problems.Err()
}

// takeCredentials leaves the same placeholder for each.
func takeCredentials(site spec.Site) (spec.Site, map[spec.Path]spec.Credential) {
	taken := map[spec.Path]spec.Credential{}
	return site.WithCredentials(func(at spec.Path, c spec.Credential) spec.Credential {
		taken[at] = c
		return spec.Credential{Value: spec.Encrypted}
	}), taken
}

// fed hands a secret over as a Go caller would, so that the plan depends on the resources that it came from.
func fed(ctx *pulumi.Context, c spec.Credential, sources []pulumi.Resource) spec.Credential {
	if c.Env != "" {
		return c
	}
	value := pulumi.ToOutput(string(c.Value))
	if c.Value == spec.Unknown {
		value = pulumi.UnsafeUnknownOutput(nil)
	}
	text := value.ApplyT(func(v any) string { return v.(string) })
	return components.SecretFrom(pulumi.OutputWithDependencies(ctx.Context(), text, sources...).(pulumi.StringOutput))
}

func asSite(kind string, req protocol.Request, blind bool) map[string]any {
	own, sharedKeys := map[string]any{}, spec.Fields(reflect.TypeFor[shared]())
	top := map[string]any{kind: map[string]any{req.Name: own}}
	for key, value := range req.Inputs {
		into := own
		if _, isShared := sharedKeys[string(key)]; isShared {
			into = top
		}
		into[string(key)] = plainValue(value, blind, false)
	}
	return top
}

// plainValue takes every leaf below a secret for a secret.
func plainValue(v resource.PropertyValue, blind, inSecret bool) any {
	switch {
	case v.IsSecret():
		return plainValue(v.SecretValue().Element, blind, true)
	case v.IsComputed():
		return spec.Unknown
	case v.IsObject():
		entries := map[string]any{}
		for key, value := range v.ObjectValue() {
			entries[string(key)] = plainValue(value, blind, inSecret)
		}
		return entries
	case v.IsArray():
		items := []any{}
		for _, item := range v.ArrayValue() {
			items = append(items, plainValue(item, blind, inSecret))
		}
		return items
	case blind && inSecret && !v.IsNull():
		return spec.Encrypted
	default:
		return v.V
	}
}
