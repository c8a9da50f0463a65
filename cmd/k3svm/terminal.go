package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/k3svm/k3svm/internal/secret"
)

func isTerminal(stream any) bool {
	file, isFile := stream.(*os.File)
	return isFile && term.IsTerminal(int(file.Fd()))
}

// isInteractive reports whether someone sees a question, and can answer it.
func isInteractive(cmd *cobra.Command) bool {
	return isTerminal(cmd.InOrStdin()) && isTerminal(cmd.ErrOrStderr())
}

// keyboard is shared, since a reader keeps the lines that were typed ahead.
var keyboard = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// untilInterrupted lets Ctrl-C end a read of the terminal, which takes no context.
func untilInterrupted(ctx context.Context, read func() (string, error)) (string, error) {
	type typed struct {
		text string
		err  error
	}
	done := make(chan typed, 1)
	go func() {
		text, err := read()
		done <- typed{text, err}
	}()
	select {
	case t := <-done:
		if !errors.Is(t.err, io.EOF) {
			return t.text, t.err
		}
	case <-ctx.Done():
	}
	return "", errors.New("\nnothing was done")
}

func askLine(cmd *cobra.Command, prompt string) (string, error) {
	cmd.PrintErr(prompt)
	line, err := untilInterrupted(cmd.Context(), func() (string, error) { return keyboard().ReadString('\n') })
	return strings.TrimSpace(line), err
}

func askYes(cmd *cobra.Command, question string) (bool, error) {
	answer, err := askLine(cmd, question+" [y/N] ")
	return strings.EqualFold(answer, "y") || strings.EqualFold(answer, "yes"), err
}

func askSecret(cmd *cobra.Command, prompt string) (secret.Text, error) {
	fd := int(os.Stdin.Fd())
	echoing, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	cmd.PrintErr(prompt)
	defer cmd.PrintErrln()
	typed, err := untilInterrupted(cmd.Context(), func() (string, error) {
		line, err := term.ReadPassword(fd)
		return string(line), err
	})
	return secret.Text(typed), errors.Join(err, term.Restore(fd, echoing))
}

// colour is one of ANSI's.
type colour int

const (
	grey   colour = 90
	red    colour = 31
	green  colour = 32
	yellow colour = 33
)

// paint leaves the text plain for a pipe, a file, or someone who has set NO_COLOR.
func paint(out io.Writer, c colour, text string) string {
	if !isTerminal(out) || os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb" {
		return text
	}
	return fmt.Sprintf("\x1b[%dm%s\x1b[0m", c, text)
}
