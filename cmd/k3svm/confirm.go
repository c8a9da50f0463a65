package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/secret"
)

// consent is the --yes flag of a command that disrupts.
type consent struct{ given bool }

func (c *consent) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.given, "yes", "y", false, "go ahead without asking")
}

func isInteractive() bool { return term.IsTerminal(int(os.Stdin.Fd())) }

// ask says what will happen. Each such command runs `pulumi up`, which applies pending edits too.
func (c *consent) ask(cmd *cobra.Command, what string) error {
	cmd.PrintErrf("%s\nEdits of the stack file that are not applied yet will be applied too.\n", what)
	if c.given {
		return nil
	}
	if !isInteractive() {
		return errors.New("nothing was done: pass --yes to go ahead")
	}
	cmd.PrintErr("Go ahead? [y/N] ")
	answer, _ := bufio.NewReader(os.Stdin).ReadString('\n')
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was done")
	}
	return nil
}

// snapshotPassphrase asks twice for a new file, since a slip would make it useless.
func snapshotPassphrase(cmd *cobra.Command, isNew bool) (secret.Text, error) {
	if passphrase := os.Getenv(backup.PassphraseEnv); passphrase != "" {
		return secret.Text(passphrase), nil
	}
	if !isInteractive() {
		return "", fmt.Errorf("set %s to the passphrase of the snapshot file", backup.PassphraseEnv)
	}
	prompt := func(text string) (secret.Text, error) {
		cmd.PrintErr(text)
		defer cmd.PrintErrln()
		typed, err := term.ReadPassword(int(os.Stdin.Fd()))
		return secret.Text(typed), err
	}
	passphrase, err := prompt("Passphrase of the snapshot file: ")
	if err != nil || !isNew {
		return passphrase, err
	}
	if again, err := prompt("Once more: "); err != nil || again != passphrase || again == "" {
		return "", errors.Join(errors.New("the passphrases differ or are empty"), err)
	}
	return passphrase, nil
}
