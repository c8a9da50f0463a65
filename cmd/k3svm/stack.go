package main

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"slices"

	"github.com/pulumi/pulumi/sdk/v3/go/auto"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
	"github.com/pulumi/pulumi/sdk/v3/go/common/workspace"
	"github.com/spf13/cobra"

	"github.com/k3svm/k3svm/internal/secret"
	"github.com/k3svm/k3svm/internal/state"
)

// target is the flags that choose a stack and a cluster in it.
type target struct {
	state.Source
	cluster string
}

func (t *target) addFlags(cmd *cobra.Command) {
	cmd.Flags().StringVarP(&t.Folder, "cwd", "C", ".", "the Pulumi project's `folder`")
	cmd.Flags().StringVarP(&t.Stack, "stack", "s", "", "the stack's `name` (default: the selected one)")
	complete(cmd, "cwd", completeFolders)
	complete(cmd, "stack", t.completeStacks)
}

func (t *target) addClusterFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&t.cluster, "cluster", "", "the cluster's `name` (default: the only or default one)")
	complete(cmd, "cluster", t.completeClusters)
}

// projectFolder looks upwards, as Pulumi does.
func (t *target) projectFolder() (string, error) {
	if _, err := os.Stat(t.Folder); err != nil {
		return "", err
	}
	path, err := workspace.DetectProjectPathFrom(t.Folder)
	if err != nil {
		return "", errors.New("this folder has no Pulumi.yaml.\n  Make a project with `k3svm init`, or name its folder with --cwd")
	}
	return filepath.Dir(path), nil
}

// enter goes to where Pulumi runs the provider, since the stack file's paths start there.
func (t *target) enter() error {
	folder, err := t.projectFolder()
	if err != nil {
		return err
	}
	t.Folder = folder
	return os.Chdir(folder)
}

func askStackPassphrase(cmd *cobra.Command) (secret.Text, error) {
	return askSecret(cmd, "Passphrase of the stack: ")
}

func (t *target) read(cmd *cobra.Command) (state.State, error) {
	if _, err := t.projectFolder(); err != nil {
		return state.State{}, err
	}
	stored, err := t.Read(cmd.Context())
	if errors.Is(err, state.ErrNoPassphrase) && isInteractive(cmd) {
		if t.Passphrase, err = askStackPassphrase(cmd); err == nil {
			return t.Read(cmd.Context())
		}
	}
	return stored, err
}

// stack is a Pulumi stack that a command updates.
type stack struct {
	auto.Stack
	out io.Writer
}

func (t *target) open(cmd *cobra.Command) (stack, error) {
	ctx := cmd.Context()
	pulumi, err := auto.NewPulumiCommand(nil)
	if err != nil {
		return stack{}, err
	}
	local, err := auto.NewLocalWorkspace(ctx, auto.WorkDir(t.Folder), auto.EnvVars(t.Env()), auto.Pulumi(keepingSelection{pulumi}))
	if err != nil {
		return stack{}, err
	}
	name := t.Stack
	if name == "" {
		selected, err := local.Stack(ctx)
		if err != nil || selected == nil {
			return stack{}, errors.Join(errors.New("no stack is selected: pass --stack"), err)
		}
		name = selected.Name
	}
	opened, err := auto.SelectStack(ctx, name, local)
	return stack{opened, cmd.OutOrStdout()}, err
}

// keepingSelection drops the `stack select` with which the Automation API opens a stack. After
// `k3svm restart --stack prod`, the user's next `pulumi destroy` must not go there.
type keepingSelection struct{ auto.PulumiCommand }

func (k keepingSelection) Run(ctx context.Context, dir string, stdin io.Reader, stdout, stderr []io.Writer, env []string, args ...string) (string, string, int, error) {
	if len(args) > 1 && slices.Equal(args[:2], []string{"stack", "select"}) {
		return "", "", 0, nil
	}
	return k.PulumiCommand.Run(ctx, dir, stdin, stdout, stderr, env, args...)
}

// up shows Pulumi's own output, which holds any error in full.
func (s stack) up(ctx context.Context, opts ...optup.Option) error {
	_, err := s.Up(ctx, append(opts, optup.ProgressStreams(s.out), optup.ErrorProgressStreams(s.out), optup.SuppressOutputs(), optup.SuppressProgress())...)
	if err != nil {
		return errors.New("the update failed; see above")
	}
	return nil
}
