package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/doctor"
	"github.com/k3svm/k3svm/internal/secret"
)

func newDoctor() *cobra.Command {
	var t target
	var newFile string
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check all that `pulumi up` needs",
		Long: "Checks Pulumi, its plugins, the backend, the passphrase, the stack file with the variables and files that it names,\n" +
			"and the SSH agent. Then it asks the hypervisors, networks and download servers what `pulumi preview` will ask.\n" +
			"It changes nothing, gives each failure its fix, and exits 1 if there is any.",
		Example:           "  k3svm doctor\n  k3svm doctor --stack prod\n  k3svm doctor --new Pulumi.dev.yaml",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			d := doctor.Doctor{Stack: t.Stack, Show: func(r doctor.Result) { printResult(cmd.OutOrStdout(), r) }}
			if isInteractive(cmd) {
				d.AskPassphrase = func() (secret.Text, error) { return askStackPassphrase(cmd) }
			}
			examine := func() bool { return d.Examine(cmd.Context()) }
			if newFile != "" {
				t.Folder, examine = filepath.Dir(newFile), func() bool { return d.ExamineNew(cmd.Context(), filepath.Base(newFile)) }
			} else if folder, err := t.projectFolder(); err == nil {
				t.Folder = folder
			}
			if err := os.Chdir(t.Folder); err != nil {
				return err
			}
			if !examine() {
				return errors.New("`pulumi up` won't work yet")
			}
			return nil
		},
	}
	t.addFlags(cmd)
	cmd.Flags().StringVar(&newFile, "new", "", "check this stack `file` with no Pulumi; any machine that exists counts as someone else's")
	cmd.MarkFlagsMutuallyExclusive("new", "stack")
	cmd.MarkFlagsMutuallyExclusive("new", "cwd")
	return cmd
}

func printResult(out io.Writer, r doctor.Result) {
	const indent = "\n         "
	colours := map[doctor.Verdict]colour{doctor.Passed: green, doctor.Warned: yellow, doctor.Failed: red, doctor.Skipped: grey}
	fmt.Fprintf(out, "%s  %s: %s\n", paint(out, colours[r.Verdict], fmt.Sprintf("%-7s", r.Verdict)), r.Check, strings.ReplaceAll(r.Text, "\n", indent))
}
