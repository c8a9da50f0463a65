package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/crypto/ssh"
)

// run runs script with no time limit. A failure shows the script and all its output, whatever Logging says.
func (c *command) run(ctx context.Context, script string, log logger) error {
	client, err := c.Connection.dial(ctx, log)
	if err != nil {
		return err
	}
	defer func() { _ = client.Close() }()
	session, err := client.NewSession()
	if err != nil {
		return err
	}
	if err := c.setEnvironment(session, log); err != nil {
		return err
	}
	if c.Stdin != "" {
		session.Stdin = strings.NewReader(c.Stdin)
	}

	// As in the real provider, a logged line over 64 KiB stops the scanner and so hangs the command.
	lines, shown := io.Pipe()
	var logging sync.WaitGroup
	logging.Go(func() {
		for scanner := bufio.NewScanner(lines); scanner.Scan(); {
			log.status(scanner.Text())
		}
	})
	var stdout, stderr, both transcript
	sink := func(stream string, own *transcript) io.Writer {
		if c.Logging == "" || c.Logging == "stdoutAndStderr" || c.Logging == stream {
			return io.MultiWriter(own, &both, shown)
		}
		return io.MultiWriter(own, &both)
	}
	session.Stdout, session.Stderr = sink("stdout", &stdout), sink("stderr", &stderr)

	err = session.Run(script)
	_ = shown.Close()
	logging.Wait()
	if err != nil {
		return fmt.Errorf("%w: running %q:\n%s", err, script, both.text.String())
	}
	c.Stdout = strings.TrimSuffix(stdout.text.String(), "\n")
	c.Stderr = strings.TrimSuffix(stderr.text.String(), "\n")
	return nil
}

// setEnvironment fails if sshd refuses a variable of the user's, but only warns about the last run's output.
func (c *command) setEnvironment(session *ssh.Session, log logger) error {
	set := func(name, value string, severity rpc.LogSeverity) error {
		if err := session.Setenv(name, value); err != nil {
			log.report(severity, fmt.Sprintf("Unable to set '%s'. The SSH server must list it in AcceptEnv.", name))
			return fmt.Errorf("could not set environment variable %q: %w", name, err)
		}
		return nil
	}
	for name, value := range c.Environment {
		if err := set(name, value, rpc.LogSeverity_ERROR); err != nil {
			return err
		}
	}
	for name, value := range map[string]string{"PULUMI_COMMAND_STDOUT": c.Stdout, "PULUMI_COMMAND_STDERR": c.Stderr} {
		if value != "" && valueOr(c.AddPreviousOutputInEnv, true) {
			_ = set(name, value, rpc.LogSeverity_WARNING)
		}
	}
	return nil
}

// transcript collects output, from both streams at once if need be.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(data)
}
