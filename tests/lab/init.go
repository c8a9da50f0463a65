package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// grace is how long the command has to end by itself after a signal.
const grace = 10 * time.Second

// Init sets up the namespaces that [Supervise] started it in, and runs the plan's command.
func Init(ctx context.Context, path string) (int, error) {
	// Anywhere else, the steps below would change the machine itself.
	if os.Getpid() != 1 {
		return 0, errors.New("only the lab itself can start " + InitCommand)
	}
	signals := catchSignals()
	p, err := readPlan(path)
	if err != nil {
		return 0, err
	}
	steps := []struct {
		name string
		run  func(context.Context) error
	}{
		{"mount the lab's file systems", p.mount},
		{"set up users", p.setUpUsers},
		{"set up the network", setUpNetwork},
		{"start the mirror", p.startMirror},
		{"start libvirt", p.startLibvirt},
	}
	for _, step := range steps {
		if err := step.run(ctx); err != nil {
			return 0, fmt.Errorf("%s: %w", step.name, err)
		}
	}
	if err := os.Symlink(path, planLink); err != nil {
		return 0, err
	}
	return runAndReap(ctx, p.Args, signals)
}

// runAndReap runs the command, and collects all the orphans that fall to the first process.
func runAndReap(ctx context.Context, args []string, signals <-chan os.Signal) (int, error) {
	cmd := exec.CommandContext(ctx, args[0], args[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	go func() {
		for sig := range signals {
			_ = cmd.Process.Signal(sig) // It may have ended already.
			time.AfterFunc(grace, func() { _ = cmd.Process.Kill() })
		}
	}()
	for {
		var status syscall.WaitStatus
		pid, err := syscall.Wait4(-1, &status, 0, nil)
		if err != nil && !errors.Is(err, syscall.EINTR) {
			return 0, fmt.Errorf("wait for %s: %w", args[0], err)
		}
		if pid == cmd.Process.Pid {
			return exitCode(status), nil
		}
	}
}

// runQuietly runs a set-up command, and shows its output only if it fails.
func runQuietly(ctx context.Context, name string, args ...string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	if out, err := exec.CommandContext(ctx, name, args...).CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", name, err, out)
	}
	return nil
}
