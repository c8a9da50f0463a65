package main

import (
	"maps"
	"path"
	"slices"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/stackfile"
)

// Completions come from the stack files, since the state takes a second and a passphrase.

func complete(cmd *cobra.Command, flag string, with cobra.CompletionFunc) {
	if err := cmd.RegisterFlagCompletionFunc(flag, with); err != nil {
		panic(err)
	}
}

var completeFolders = cobra.FixedCompletions(nil, cobra.ShellCompDirectiveFilterDirs)

func (t *target) stackFiles() map[string]string {
	folder, err := t.projectFolder()
	if err != nil {
		return nil
	}
	return stackfile.List(folder)
}

func (t *target) completeStacks(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return slices.Sorted(maps.Keys(t.stackFiles())), cobra.ShellCompDirectiveNoFileComp
}

// names gathers from the stack that --stack names, or else from all.
func (t *target) names(of func(plan.Plan) []string) ([]string, cobra.ShellCompDirective) {
	var names []string
	for stack, file := range t.stackFiles() {
		if t.Stack != "" && path.Base(t.Stack) != stack {
			continue
		}
		if p, _, err := stackfile.Load(file); err == nil {
			names = append(names, of(p)...)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), cobra.ShellCompDirectiveNoFileComp
}

func (t *target) completeClusters(*cobra.Command, []string, string) ([]string, cobra.ShellCompDirective) {
	return t.names(func(p plan.Plan) []string { return slices.Collect(maps.Keys(p.Clusters)) })
}

func (t *target) completeNodes(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	return t.names(func(p plan.Plan) []string {
		return slices.DeleteFunc(namesOf(p.Nodes()), func(name string) bool { return slices.Contains(given, name) })
	})
}

func (t *target) completeMachine(_ *cobra.Command, given []string, _ string) ([]string, cobra.ShellCompDirective) {
	if len(given) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	return t.names(func(p plan.Plan) []string { return namesOf(p.Machines()) })
}
