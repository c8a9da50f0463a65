package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/k3svm/k3svm/internal/secret"
)

// The variables from which Pulumi takes a stack's passphrase.
const (
	PassphraseEnv     = "PULUMI_CONFIG_PASSPHRASE"
	PassphraseFileEnv = PassphraseEnv + "_FILE"
)

// pulumiLimit allows for a large state on a slow backend.
const pulumiLimit = 2 * time.Minute

// ErrNoPassphrase says that the stack has a passphrase, and that nothing gives it.
var ErrNoPassphrase = errors.New("the stack's passphrase is not set.\n  Export it as " + PassphraseEnv + ", or name a file that holds it in " + PassphraseFileEnv)

// Source is a stack, as the pulumi command finds it. Each question takes one run of that, where the
// Automation API takes four.
type Source struct {
	Folder string
	// Stack is empty for the selected one.
	Stack string
	// Passphrase is set if it was typed.
	Passphrase secret.Text
}

// Env is what Pulumi needs beside this process's own environment.
func (s Source) Env() map[string]string {
	env := map[string]string{"PULUMI_SKIP_UPDATE_CHECK": "true"}
	if s.Passphrase != "" {
		env[PassphraseEnv] = string(s.Passphrase)
	}
	return env
}

// Pulumi runs a command that only reads, and returns its output. That may hold secrets, so no error repeats it.
func (s Source) Pulumi(ctx context.Context, args ...string) ([]byte, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, pulumiLimit, fmt.Errorf("no answer in %s", pulumiLimit))
	defer cancel()
	cmd := exec.CommandContext(ctx, "pulumi", append([]string{"--non-interactive", "--color", "never"}, args...)...)
	var stderr bytes.Buffer
	cmd.Dir, cmd.Env, cmd.Stderr, cmd.WaitDelay = s.Folder, os.Environ(), &stderr, time.Second
	for name, value := range s.Env() {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	output, err := cmd.Output()
	said := strings.TrimPrefix(strings.TrimSpace(stderr.String()), "error: ")
	switch {
	case err == nil:
		return output, nil
	case errors.Is(err, exec.ErrNotFound):
		return nil, errors.New("pulumi is not on PATH.\n  Install it: https://www.pulumi.com/docs/install/")
	case ctx.Err() != nil:
		said = context.Cause(ctx).Error()
	case strings.Contains(said, "passphrase must be set"):
		return nil, ErrNoPassphrase
	case said == "":
		said = err.Error()
	}
	return nil, fmt.Errorf("pulumi %s: %s", strings.Join(args, " "), said)
}

func (s Source) ofStack(ctx context.Context, args ...string) ([]byte, error) {
	if s.Stack != "" {
		args = append(args, "--stack", s.Stack)
	}
	return s.Pulumi(ctx, args...)
}

// Read exports the stack's state.
func (s Source) Read(ctx context.Context) (State, error) {
	exported, err := s.ofStack(ctx, "stack", "export", "--show-secrets")
	if err != nil {
		return State{}, err
	}
	return Parse(exported)
}

// Config is a stack's config as the program gets it.
type Config struct {
	Values map[string]string
	// SecretKeys are the keys that hold a secret anywhere below them.
	SecretKeys []string
}

// Config decrypts the stack's config.
func (s Source) Config(ctx context.Context) (Config, error) {
	printed, err := s.ofStack(ctx, "config", "--json", "--show-secrets")
	if err != nil {
		return Config{}, err
	}
	var entries map[string]struct {
		Value  string
		Secret bool
	}
	if err := json.Unmarshal(printed, &entries); err != nil {
		return Config{}, fmt.Errorf("reading the stack's config: %w", err)
	}
	config := Config{Values: map[string]string{}}
	for key, entry := range entries {
		if config.Values[key] = entry.Value; entry.Secret {
			config.SecretKeys = append(config.SecretKeys, key)
		}
	}
	return config, nil
}
