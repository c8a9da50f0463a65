// Package stacks is the Pulumi program: it reads a stack's config, builds the site, and exports its outputs.
package stacks

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"

	"github.com/k3svm/k3svm/components"
	"github.com/k3svm/k3svm/internal/exports"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/spec"
	"github.com/k3svm/k3svm/internal/stackfile"
)

// Run is the program. It also serves as an inline program of the Automation API.
func Run(ctx *pulumi.Context) error {
	built, err := Build(ctx, readConfig(ctx))
	if err != nil {
		return err
	}
	for name, value := range exports.Map(built) {
		ctx.Export(name, value)
	}
	return nil
}

// Build registers the site that the stack's config values describe, keyed as in site:clusters.
func Build(ctx *pulumi.Context, config map[string]string, opts ...pulumi.ResourceOption) (Outputs, error) {
	misplaced, err := checkFile(ctx)
	if err != nil {
		return Outputs{}, invalidConfig(err)
	}
	args, unreadable := spec.Decode(config)
	// A misplaced secret hides the other problems of its field, which would repeat the value.
	if problems := misplaced.Then(unreadable); len(problems) > 0 {
		_, invalid := plan.Resolve(args)
		return Outputs{}, invalidConfig(problems.Then(invalid).Err())
	}
	// Pulumi says only whether a whole key holds a secret, so any free-form value under it may be one.
	options := components.SiteOptions{SecretValues: ctx.IsConfigSecret(string(spec.Root("clusters")))}
	site, err := components.NewSite(ctx, spec.Namespace, args, options, opts...)
	if err != nil {
		return Outputs{}, invalidConfig(err)
	}
	return outputs(ctx.Stack(), args, site), nil
}

func invalidConfig(err error) error { return fmt.Errorf("nothing was changed, because:\n%w", err) }

// readConfig takes all keys from the environment, where a misspelt one shows too. The context can't
// list its keys, but it is all that an inline program has.
func readConfig(ctx *pulumi.Context) map[string]string {
	config := map[string]string{}
	// The SDK has already read this variable into the context, so it is valid JSON or absent.
	_ = json.Unmarshal([]byte(os.Getenv(pulumi.EnvConfig)), &config)
	for _, name := range spec.Keys() {
		if value, set := ctx.GetConfig(string(spec.Root(name))); set {
			config[string(spec.Root(name))] = value
		}
	}
	return config
}

// checkFile finds what only the stack's file shows, as `k3svm check` does: what YAML has changed or dropped, and
// encrypted values in fields that would be stored in the clear. The program gets those decrypted.
func checkFile(ctx *pulumi.Context) (spec.Problems, error) {
	// A provider is told no root directory, but runs in it.
	blinded, err := stackfile.Read(filepath.Join(ctx.RootDirectory(), "Pulumi."+ctx.Stack()+".yaml"))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil // The config comes from elsewhere.
	}
	_, problems := spec.Decode(blinded)
	return slices.DeleteFunc(problems, func(p spec.Problem) bool { return p.What != spec.NotSecret }), err
}
