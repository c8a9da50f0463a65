// Package lab runs a command in namespaces with no uplink, beside a libvirtd and a
// download mirror of its own.
//
// Three steps lead to the command. [Prepare] runs as the user, with the network, and fills
// the cache. [Supervise] runs as root, and owns the lab's folder. [Init] is the first process
// inside the namespaces: when it ends, the kernel ends all the others and undoes every mount
// and network device.
package lab

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"syscall"
)

// The variables that tell a command about the lab that it runs in.
const (
	// EnvDir is the lab's scratch folder. Its "mirror" holds the mirror's files, and "log" libvirt's logs.
	EnvDir = "K3SVM_LAB"
	// EnvMirror is the mirror's base URL.
	EnvMirror = "K3SVM_LAB_MIRROR"
	// EnvGuestRoot is the guests' root file system, unpacked. Labs share it: never write to it.
	EnvGuestRoot = "K3SVM_LAB_GUEST_ROOT"
)

// The subcommands by which the lab's program starts its own later steps.
const (
	SuperviseCommand = "_supervise"
	InitCommand      = "_init"
)

// plan is what one step hands to the next.
type plan struct {
	Args    []string
	Env     []string
	Files   []File
	Scratch string
}

// Run prepares a lab, runs args in it, and returns the command's exit code.
func Run(ctx context.Context, args []string) (int, error) {
	files, err := Prepare(ctx)
	if err != nil {
		return 0, err
	}
	env, err := inheritedEnv(ctx)
	if err != nil {
		return 0, err
	}
	p := plan{Args: args, Env: env, Files: files}
	if os.Geteuid() == 0 {
		return p.supervise(ctx)
	}
	return p.superviseAsRoot(ctx)
}

func (p plan) superviseAsRoot(ctx context.Context) (int, error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	dir, err := os.MkdirTemp("", "k3svm-plan-")
	if err != nil {
		return 0, err
	}
	defer func() { _ = os.RemoveAll(dir) }()
	path := dir + "/plan.json"
	if err := p.write(path); err != nil {
		return 0, err
	}
	return attend(exec.CommandContext(ctx, "sudo", self, SuperviseCommand, path), catchSignals())
}

func (p plan) write(path string) error {
	data, err := json.Marshal(p)
	if err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o600)
}

func readPlan(path string) (plan, error) {
	var p plan
	data, err := os.ReadFile(path)
	if err != nil {
		return p, err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return p, fmt.Errorf("read %s: %w", path, err)
	}
	return p, nil
}

// catchSignals keeps the signals that would end this process, so that it lives to clean up.
func catchSignals() <-chan os.Signal {
	signals := make(chan os.Signal, 4)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP, syscall.SIGQUIT)
	return signals
}

// attend runs cmd on this process's stdio, passes signals on to it, and returns its exit code.
func attend(cmd *exec.Cmd, signals <-chan os.Signal) (int, error) {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = os.Stdin, os.Stdout, os.Stderr
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	done := make(chan error, 1)
	go func() { done <- cmd.Wait() }()
	for {
		select {
		case sig := <-signals:
			_ = cmd.Process.Signal(sig) // It may have ended already.
		case err := <-done:
			if exit, ok := errors.AsType[*exec.ExitError](err); ok {
				return exitCode(exit.Sys().(syscall.WaitStatus)), nil
			}
			return 0, err
		}
	}
}

// exitCode is what a shell would report.
func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
