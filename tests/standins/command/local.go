package main

import (
	"context"
	"io"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// runLocally hands the script to the interpreter as its last argument. It has no assetPaths or archivePaths.
func (c *command) runLocally(ctx context.Context, script string, log logger) error {
	interpreter := c.Interpreter
	if len(interpreter) == 0 {
		interpreter = []string{"/bin/sh", "-c"}
	}
	cmd := exec.CommandContext(ctx, interpreter[0], slices.Concat(interpreter[1:], []string{script})...)
	cmd.Dir, cmd.Env = valueOr(c.Dir, ""), os.Environ()
	for _, variables := range []map[string]string{c.Environment, c.previousOutput()} {
		for name, value := range variables {
			cmd.Env = append(cmd.Env, name+"="+value)
		}
	}
	if c.Stdin != "" {
		cmd.Stdin = strings.NewReader(c.Stdin)
	}
	return c.record(script, log, func(stdout, stderr io.Writer) error {
		cmd.Stdout, cmd.Stderr = stdout, stderr
		return cmd.Run()
	})
}
