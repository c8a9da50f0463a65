package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/hypervisor/drivers"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/preflight"
	"github.com/k3svm/k3svm/internal/progress"
)

func newPreflight() *cobra.Command {
	return &cobra.Command{
		Use:   "preflight FILE",
		Short: "Check that a new stack can be built from here",
		Long: "Asks the hypervisors, the networks and the download servers all that the first `pulumi preview` will ask, with no Pulumi.\n" +
			"It changes nothing. It is for a stack that isn't built yet: it takes machines that exist for someone else's.",
		Example: "  k3svm preflight Pulumi.dev.yaml",
		Args:    oneArgument,
		RunE: func(cmd *cobra.Command, args []string) error {
			p, err := loadFile(args[0])
			if err != nil {
				return err
			}
			return preflight.Run(showingWarnings(cmd), new(drivers.Cache), "", plan.Plan{}, p).Err()
		},
	}
}

func showingWarnings(cmd *cobra.Command) context.Context {
	return progress.With(cmd.Context(), func(level progress.Level, message string) {
		if level == progress.WarningLevel {
			cmd.PrintErrln("warning:", message)
		}
	})
}
