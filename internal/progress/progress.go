// Package progress tells the user what a resource is doing, and bounds every wait.
package progress

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Level is how lasting a message is.
type Level int

// A status is replaced by the next one. Notes and warnings stay in the summary.
const (
	StatusLevel Level = iota
	NoteLevel
	WarningLevel
)

// Reporter shows a message beside one resource.
type Reporter func(level Level, message string)

type reporterKey struct{}

// With returns a context whose messages go to the reporter.
func With(ctx context.Context, reporter Reporter) context.Context {
	return context.WithValue(ctx, reporterKey{}, reporter)
}

func report(ctx context.Context, level Level, message string) {
	if reporter, ok := ctx.Value(reporterKey{}).(Reporter); ok {
		reporter(level, message)
	}
}

// Status says what is happening now.
func Status(ctx context.Context, format string, args ...any) {
	report(ctx, StatusLevel, fmt.Sprintf(format, args...))
}

// Note says something that the user should still see at the end.
func Note(ctx context.Context, format string, args ...any) {
	report(ctx, NoteLevel, fmt.Sprintf(format, args...))
}

// Warn says something that the user may want to act on.
func Warn(ctx context.Context, format string, args ...any) {
	report(ctx, WarningLevel, fmt.Sprintf(format, args...))
}

type finalError struct{ error }

func (f finalError) Unwrap() error { return f.error }

// Final marks a probe's error as one that waiting won't mend.
func Final(err error) error { return finalError{err} }

// Wait calls probe until it returns nil or a Final error, or the limit is reached. The probe's error
// says what is still missing. what completes "waiting for".
func Wait(ctx context.Context, what string, limit time.Duration, probe func(context.Context) error) error {
	const shortest, longest, showAfter = 50 * time.Millisecond, time.Second, 5 * time.Second
	// A wait that is over at once is not worth a line.
	defer time.AfterFunc(time.Second/2, func() { Status(ctx, "waiting for %s", what) }).Stop()
	limited, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	start, shown := time.Now(), time.Now()
	var last error
	for {
		err := probe(limited)
		if _, final := errors.AsType[finalError](err); err == nil || final {
			return err
		}
		// A probe that the limit cut short knows less than the one before it.
		if last == nil || limited.Err() == nil {
			changed := last == nil || last.Error() != err.Error() || shown.Sub(start) < showAfter
			if changed && time.Since(shown) > showAfter {
				Status(ctx, "waiting for %s: %v", what, err)
				shown = time.Now()
			}
			last = err
		}
		// The pause grows with the wait, so that it adds at most a twentieth to it.
		select {
		case <-time.After(min(max(time.Since(start)/20, shortest), longest)):
		case <-limited.Done():
			if ctx.Err() != nil {
				return fmt.Errorf("stopped waiting for %s: %w", what, context.Cause(ctx))
			}
			return fmt.Errorf("gave up after %s of waiting for %s: %w", limit, what, last)
		}
	}
}
