// Package host ties the stand-in to its machine: child processes, files and systemd.
package host

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

const shutdownLimit = 15 * time.Second

// ErrFinished ends the process with success.
var ErrFinished = errors.New("finished")

// Group is the life of the process. k3s is one program, so the failure of any part ends all of them.
type Group struct {
	context.Context
	// Fail ends the process with an error.
	Fail  context.CancelCauseFunc
	parts sync.WaitGroup
}

// Run calls start, then stays until a part fails or a signal asks for a clean stop.
func Run(start func(*Group) error) error {
	signalled, stop := signal.NotifyContext(context.Background(), syscall.SIGTERM, syscall.SIGINT)
	defer stop()
	g := &Group{}
	g.Context, g.Fail = context.WithCancelCause(signalled)
	g.Go(func() error { return start(g) })
	<-g.Done()
	asked := signalled.Err() != nil

	stopped := make(chan struct{})
	go func() { g.parts.Wait(); close(stopped) }()
	select {
	case <-stopped:
	case <-time.After(shutdownLimit):
	}
	if asked || errors.Is(context.Cause(g), ErrFinished) {
		return nil
	}
	return context.Cause(g)
}

// Go runs a part in the background. Shutdown waits for it.
func (g *Group) Go(part func() error) {
	g.parts.Go(func() {
		if err := part(); err != nil {
			g.Fail(err)
		}
	})
}

// Spawn runs a child that dies with this process, even when that is killed outright.
func (g *Group) Spawn(program string, args ...string) {
	g.Go(func() error {
		// The kernel sends the death signal when the parent thread ends.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		cmd := exec.CommandContext(g, program, args...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
		// containerd and the kubelet would otherwise report readiness in our name.
		cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "NOTIFY_SOCKET=") })
		cmd.Env = append(cmd.Env, applyBudget(filepath.Base(program))...)
		if err := cmd.Run(); err != nil {
			return fmt.Errorf("%s exited: %w", filepath.Base(program), err)
		}
		return fmt.Errorf("%s exited", filepath.Base(program))
	})
}

// Every repeats a step in the background and logs its failures.
func (g *Group) Every(interval time.Duration, what string, step func() error) {
	g.Go(func() error {
		for Sleep(g, interval) {
			if err := step(); err != nil && g.Err() == nil {
				log.Printf("Failed to %s: %v", what, err)
			}
		}
		return nil
	})
}

// Await retries until try succeeds. Like k3s, it has no limit of its own.
func Await(ctx context.Context, interval time.Duration, what string, try func() error) error {
	var logged time.Time
	for {
		err := try()
		if err == nil {
			return nil
		}
		if time.Since(logged) > 5*time.Second {
			log.Printf("Waiting %s: %v", what, err)
			logged = time.Now()
		}
		if !Sleep(ctx, interval) {
			return fmt.Errorf("waiting %s: %w", what, err)
		}
	}
}

// Sleep reports whether the whole time passed before the context ended.
func Sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
