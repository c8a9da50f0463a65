package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/internal/secret"
)

// consent is the --yes flag of a command that disrupts.
type consent struct{ given bool }

func (c *consent) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVarP(&c.given, "yes", "y", false, "go ahead without asking")
}

// ask says what will happen. Each such command runs `pulumi up`, which applies pending edits too.
func (c *consent) ask(cmd *cobra.Command, what string) error {
	cmd.PrintErrf("%s\nEdits of the stack file that are not applied yet will be applied too.\n", what)
	if c.given {
		return nil
	}
	if !isInteractive(cmd) {
		return errors.New("nothing was done: pass --yes to go ahead")
	}
	if agreed, err := askYes(cmd, "Go ahead?"); !agreed {
		return cmp.Or(err, errors.New("nothing was done"))
	}
	return nil
}

// snapshotPassphrase asks twice for a new file, since a slip would make it useless.
func snapshotPassphrase(cmd *cobra.Command, isNew bool) (secret.Text, error) {
	if passphrase := os.Getenv(backup.PassphraseEnv); passphrase != "" {
		return secret.Text(passphrase), nil
	}
	if !isInteractive(cmd) {
		return "", fmt.Errorf("set %s to the passphrase of the snapshot file", backup.PassphraseEnv)
	}
	passphrase, err := askSecret(cmd, "Passphrase of the snapshot file: ")
	if err != nil || !isNew {
		return passphrase, err
	}
	if again, err := askSecret(cmd, "Once more: "); err != nil || again != passphrase || again == "" {
		return "", cmp.Or(err, errors.New("the passphrases differ or are empty"))
	}
	return passphrase, nil
}
