package main

import (
	"errors"
	"fmt"
	"os/exec"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/openssh"
	"github.com/k3svm/k3svm/internal/state"
)

func newSSH() *cobra.Command {
	var t target
	cmd := &cobra.Command{
		Use:   "ssh MACHINE [-- SSH-OPTIONS] [COMMAND...]",
		Short: "Log in to a node or guest",
		Long: "Runs your ssh with the stack's own key, which is never written to a file, and with the machine's pinned host key.\n" +
			"It exits with ssh's code.",
		Example: "  k3svm ssh prod-cp-1\n  k3svm ssh prod-cp-1 -- sudo journalctl -u k3s -n 50\n  k3svm ssh dns -- -N -L 5380:localhost:5380",
		Args: func(cmd *cobra.Command, args []string) error {
			return oneArgument(cmd, args[:min(len(args), 1)])
		},
		DisableFlagsInUseLine: true,
		ValidArgsFunction:     t.completeMachine,
		RunE: func(cmd *cobra.Command, args []string) error {
			stored, err := t.read(cmd)
			if err != nil {
				return err
			}
			site, machine, err := stored.Machine(args[0])
			switch {
			case err != nil:
				return err
			case site.Login.KeySeed == "":
				return state.ErrNotBuilt
			case site.Plan.Guests[machine.Name].Image.IsInstaller():
				return fmt.Errorf("%s boots an installer, so it has none of the stack's keys.\n  Log in as you have set it up: ssh USER@%s", machine.Name, machine.Address())
			}
			session, err := openssh.Open(cmd.Context(), site.Login, machine)
			if err != nil {
				return err
			}
			defer session.Close()
			return runSSH(cmd, append(session.Args, args[1:]...))
		},
	}
	t.addFlags(cmd)
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		return fmt.Errorf("%w\n  Put -- before what is meant for ssh: k3svm ssh MACHINE -- ls -l", err)
	})
	return cmd
}

func runSSH(cmd *cobra.Command, args []string) error {
	ssh := exec.CommandContext(cmd.Context(), "ssh", args...)
	ssh.Stdin, ssh.Stdout, ssh.Stderr = cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	// A killed ssh would leave the terminal raw.
	ssh.Cancel, ssh.WaitDelay = func() error { return ssh.Process.Signal(syscall.SIGTERM) }, 5*time.Second
	err := ssh.Run()
	if exit, ended := errors.AsType[*exec.ExitError](err); ended {
		// The -1 of a signal becomes 255, as ssh's own failures are.
		return exitError{code: exit.ExitCode() & 0xff}
	} else if errors.Is(err, exec.ErrNotFound) {
		return errors.New("ssh is not on PATH.\n  Install OpenSSH's client")
	}
	return err
}
