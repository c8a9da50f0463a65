// Command k3svm is the operator's tool beside `pulumi up`.
package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/version"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	root := newRoot()
	root.SetArgs(asInventoryScript(os.Args[1:]))
	err := root.ExecuteContext(ctx)
	stop()
	if err != nil && err.Error() != "" {
		fmt.Fprintln(os.Stderr, err)
	}
	os.Exit(exitCode(err))
}

func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "k3svm",
		Short: "Set up, check and operate the k3s clusters that a k3svm stack builds",
		Example: "  k3svm init homelab && cd homelab\n  pulumi stack init dev\n  k3svm doctor\n  pulumi up\n" +
			"  k3svm status\n  k3svm kubeconfig --merge",
		Version:       version.Version,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	for _, group := range []struct {
		title    string
		commands []*cobra.Command
	}{
		{"Before `pulumi up`:", []*cobra.Command{newInit(), newCheck(), newDoctor()}},
		{"Using a stack:", []*cobra.Command{newStatus(), newSSH(), newKubeconfig(), newInventory()}},
		{"Maintenance:", []*cobra.Command{newRestart(), newReplace(), newSnapshot(), newRestore()}},
	} {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title})
		for _, cmd := range group.commands {
			cmd.GroupID, cmd.Flags().SortFlags = group.title, false
			root.AddCommand(cmd)
		}
	}
	root.SetFlagErrorFunc(misused)
	return root
}

func misused(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\n  See `%s --help`", err, cmd.CommandPath())
}

// asInventoryScript lets Ansible take this program itself for an inventory.
func asInventoryScript(args []string) []string {
	if len(args) > 0 && (args[0] == "--list" || args[0] == "--host" || strings.HasPrefix(args[0], "--host=")) {
		return append([]string{"inventory"}, args...)
	}
	return args
}

// exitError ends the program with a code of its own. Its cause is nil if all has been said.
type exitError struct {
	code  int
	cause error
}

func (e exitError) Error() string {
	if e.cause == nil {
		return ""
	}
	return e.cause.Error()
}

func exitCode(err error) int {
	if exit, has := errors.AsType[exitError](err); has {
		return exit.code
	} else if err != nil {
		return 1
	}
	return 0
}

// oneArgument names what is missing, which cobra's own check doesn't.
func oneArgument(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return fmt.Errorf("usage: %s", cmd.UseLine())
	}
	return nil
}

func writeJSON(out io.Writer, value any) error {
	encoder := json.NewEncoder(out)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}
