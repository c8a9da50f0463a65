package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"strings"
	"sync"
)

// run runs script with no time limit.
func (c *command) run(ctx context.Context, script string, log logger) error {
	if c.Connection == nil {
		return c.runLocally(ctx, script, log)
	}
	return c.runRemotely(ctx, script, log)
}

// record logs and keeps what execute writes. A failure shows the script and all its output, whatever Logging says.
func (c *command) record(script string, log logger, execute func(stdout, stderr io.Writer) error) error {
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

	err := execute(sink("stdout", &stdout), sink("stderr", &stderr))
	_ = shown.Close()
	logging.Wait()
	if err != nil {
		return fmt.Errorf("%w: running %q:\n%s", err, script, both.text.String())
	}
	c.Stdout = strings.TrimSuffix(stdout.text.String(), "\n")
	c.Stderr = strings.TrimSuffix(stderr.text.String(), "\n")
	return nil
}

// previousOutput gives the variables that tell a script what the last one printed.
func (c *command) previousOutput() map[string]string {
	variables := map[string]string{}
	for name, value := range map[string]string{"PULUMI_COMMAND_STDOUT": c.Stdout, "PULUMI_COMMAND_STDERR": c.Stderr} {
		if value != "" && valueOr(c.AddPreviousOutputInEnv, true) {
			variables[name] = value
		}
	}
	return variables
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
