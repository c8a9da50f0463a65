package lab

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"runtime"
	"syscall"
)

// Supervise carries on, as root, the [Run] that wrote the plan at path.
func Supervise(ctx context.Context, path string) (int, error) {
	p, err := readPlan(path)
	if err != nil {
		return 0, err
	}
	return p.supervise(ctx)
}

func (p plan) supervise(ctx context.Context) (code int, err error) {
	signals := catchSignals()
	syscall.Umask(0o022)
	sweepScratch()
	scratch, err := newScratch()
	if err != nil {
		return 0, err
	}
	p.Scratch = scratch.Name()
	defer func() { err = errors.Join(err, os.RemoveAll(p.Scratch), scratch.Close()) }()
	if err := p.furnish(); err != nil {
		return 0, err
	}

	// Pdeathsig fires when the thread that started the child ends, not the process.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	cmd := exec.CommandContext(ctx, "/proc/self/exe", InitCommand, p.path(planFile))
	cmd.Args[0] = "lab"
	cmd.Env = p.environment()
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWNS | syscall.CLONE_NEWPID | syscall.CLONE_NEWUTS | syscall.CLONE_NEWIPC,
		Pdeathsig:  syscall.SIGKILL,
	}
	return attend(cmd, signals)
}
