package main

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/state"
	"github.com/k3svm/k3svm/internal/status"
)

func newStatus() *cobra.Command {
	var t target
	var asJSON bool
	var limit time.Duration
	// A monitor must not take a typo for a warning.
	unknown := func(err error) error {
		if err == nil {
			return nil
		}
		return exitError{int(status.Unknown), err}
	}
	cmd := &cobra.Command{
		Use:   "status",
		Short: "Show how every machine and cluster is",
		Long: "Asks the hypervisors, the machines and the clusters, all at once, and compares the stack file with what is built.\n" +
			"It changes nothing.\n\n" +
			"Exit codes:\n" +
			"  0  all is well\n" +
			"  1  something waits, such as an edit, a restart or a renewal, or could not be asked\n" +
			"  2  a machine or an API is down\n" +
			"  3  the stack could not be read",
		Example:           "  k3svm status\n  k3svm status --stack prod --json | jq -r '.findings[].what'",
		Args:              func(cmd *cobra.Command, args []string) error { return unknown(cobra.NoArgs(cmd, args)) },
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := t.enter(); err != nil {
				return unknown(err)
			}
			stored, err := t.read(cmd)
			if err == nil && len(stored.Sites) == 0 {
				err = state.ErrNotBuilt
			}
			if err != nil {
				return unknown(err)
			}
			report := status.Of(cmd.Context(), t.Source, stored, limit)
			if err := cmd.Context().Err(); err != nil {
				return unknown(err)
			}
			if err := printReport(cmd, report, asJSON); err != nil || report.Health == status.OK {
				return unknown(err)
			}
			return exitError{code: int(report.Health)}
		},
	}
	t.addFlags(cmd)
	cmd.Flags().BoolVar(&asJSON, "json", false, "print the report as JSON")
	cmd.Flags().DurationVar(&limit, "timeout", status.DefaultLimit, "how long each machine, hypervisor and cluster gets to answer")
	cmd.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return unknown(misused(cmd, err)) })
	return cmd
}

func printReport(cmd *cobra.Command, report status.Report, asJSON bool) error {
	out := cmd.OutOrStdout()
	if asJSON {
		return writeJSON(out, report)
	}
	colours := map[status.Health]colour{status.OK: green, status.Warning: yellow, status.Critical: red}
	_, err := fmt.Fprint(out, report.Text(time.Now(), func(h status.Health) string { return paint(out, colours[h], h.String()) }))
	return err
}
