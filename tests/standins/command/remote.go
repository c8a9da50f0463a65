package main

import (
	"context"
	"fmt"
	"io"
	"strings"

	rpc "github.com/pulumi/pulumi/sdk/v3/proto/go"
	"golang.org/x/crypto/ssh"
)

func (c *command) runRemotely(ctx context.Context, script string, log logger) error {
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
	return c.record(script, log, func(stdout, stderr io.Writer) error {
		session.Stdout, session.Stderr = stdout, stderr
		return session.Run(script)
	})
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
	for name, value := range c.previousOutput() {
		_ = set(name, value, rpc.LogSeverity_WARNING)
	}
	return nil
}
