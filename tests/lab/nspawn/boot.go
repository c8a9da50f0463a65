package nspawn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"syscall"
	"time"
)

const (
	// stateDir is where the host and the scripts of layer/ meet, inside the guest.
	stateDir = "/run/lab-vm"
	// rebootStatus is how systemd-nspawn exits when the guest asked for a reboot.
	rebootStatus = 133
)

// boot is one run of systemd-nspawn, from power-on to power-off or reboot.
type boot struct {
	nspawn *exec.Cmd
	exited chan struct{}
	init   *os.Process
	cgroup *cgroup
	links  map[string]string // the host's end of each NIC, by MAC
}

// powerOn starts the guest's init, which waits for its hardware before it becomes systemd.
func (g *Guest) powerOn(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()

	b := &boot{exited: make(chan struct{}), links: map[string]string{}}
	if b.cgroup, err = newCgroup(); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			err = errors.Join(fmt.Errorf("%w\n%s", err, tail(g.ConsoleLog())), b.release())
		}
	}()
	if err := b.cgroup.allowOnly(g.disks); err != nil {
		return err
	}
	proceed, err := b.launch(g.cfg, g.ConsoleLog())
	if err != nil {
		return err
	}
	if err := b.findInit(ctx); err != nil {
		return err
	}
	if err := g.plugAll(ctx, b); err != nil {
		return err
	}
	if _, err := io.WriteString(proceed, "\n"); err != nil {
		return err
	}
	g.boot = b
	return proceed.Close()
}

func (g *Guest) plugAll(ctx context.Context, b *boot) error {
	for _, nic := range g.nics {
		if err := b.plugNIC(ctx, nic); err != nil {
			return err
		}
	}
	for _, disk := range g.disks {
		if err := b.plugDisk(disk); err != nil {
			return err
		}
	}
	if g.cfg.AgentPort {
		return os.WriteFile(b.path(stateDir, "agent-port"), nil, 0o644)
	}
	return nil
}

func (b *boot) launch(cfg Config, consoleLog string) (io.WriteCloser, error) {
	console, err := os.OpenFile(consoleLog, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o644)
	if err != nil {
		return nil, err
	}
	defer func() { _ = console.Close() }()

	args := append([]string{cfg.Dir, cfg.Root, cfg.Seed}, b.cgroup.paths()...)
	b.nspawn = script(context.Background(), launchScript, args...)
	b.nspawn.Stdout, b.nspawn.Stderr = console, console
	b.nspawn.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Unshareflags: syscall.CLONE_NEWNS}
	stdin, err := b.nspawn.StdinPipe()
	if err != nil {
		return nil, err
	}
	if err := b.nspawn.Start(); err != nil {
		return nil, err
	}
	go func() {
		_ = b.nspawn.Wait() // A kill is an ordinary end; rebooted reads the status.
		close(b.exited)
	}()
	return stdin, nil
}

// findInit waits for init's marker file, which appears once init is the guest's only process.
func (b *boot) findInit(ctx context.Context) (err error) {
	for {
		for _, pid := range b.cgroup.processes() {
			if _, err = os.Stat(fmt.Sprintf("/proc/%d/root%s/waiting", pid, stateDir)); err == nil {
				b.init, err = os.FindProcess(pid)
				return err
			}
		}
		select {
		case <-b.exited:
			return fmt.Errorf("systemd-nspawn ended: %s", b.nspawn.ProcessState)
		case <-ctx.Done():
			return fmt.Errorf("wait for init: %w", ctx.Err())
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// path is the host's name for a file of the running guest.
func (b *boot) path(elem ...string) string {
	return filepath.Join(append([]string{"/proc", strconv.Itoa(b.init.Pid), "root"}, elem...)...)
}

func (b *boot) rebooted() bool { return b.nspawn.ProcessState.ExitCode() == rebootStatus }

func (b *boot) release() error {
	// The kernel removes these too, but late enough for the next boot to meet its own MAC.
	for mac := range b.links {
		_ = b.unplugNIC(context.Background(), mac)
	}
	return b.cgroup.release()
}

func tail(path string) []byte {
	text, _ := os.ReadFile(path)
	return text[max(0, len(text)-2000):]
}
