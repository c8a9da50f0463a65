package nspawn

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"syscall"
	"time"
)

// systemd takes SIGRTMIN+4 as a press of the power button.
const powerButton = syscall.Signal(34 + 4)

// Guest is a running guest. It stays up through reboots from inside.
type Guest struct {
	cfg  Config
	done chan struct{}

	mu       sync.Mutex
	boot     *boot
	nics     []NIC
	disks    []*loopDisk
	stopping bool
	err      error
}

// Start powers a guest on and returns once its init runs. The context bounds only that:
// the guest lives until Shutdown or Kill, or until this process ends.
func Start(ctx context.Context, cfg Config) (*Guest, error) {
	g := &Guest{cfg: cfg, nics: append([]NIC(nil), cfg.NICs...), done: make(chan struct{})}
	if err := g.start(ctx); err != nil {
		g.releaseDisks()
		return nil, fmt.Errorf("start guest %s: %w", cfg.Name, err)
	}
	go g.supervise()
	return g, nil
}

func (g *Guest) start(ctx context.Context) error {
	if err := g.cfg.setDefaults(); err != nil {
		return err
	}
	if err := prepareDir(g.cfg.Dir); err != nil {
		return err
	}
	if err := errors.Join(writeFiles(filepath.Join(g.cfg.Dir, "layer"), g.cfg.Preset), writeFiles(filepath.Join(g.cfg.Dir, "upper"), g.cfg.Imposed)); err != nil {
		return err
	}
	for _, disk := range g.cfg.Disks {
		if _, err := g.addDisk(disk); err != nil {
			return err
		}
	}
	return g.powerOn(ctx)
}

func (g *Guest) supervise() {
	defer close(g.done)
	for again := true; again; {
		<-g.boot.exited
		g.mu.Lock()
		g.err = g.boot.release()
		again = g.boot.rebooted() && !g.stopping && g.err == nil
		if again {
			g.err = g.powerOn(context.Background())
			again = g.err == nil
		}
		if !again {
			g.stopping = true
			g.releaseDisks()
		}
		g.mu.Unlock()
	}
}

// Done is closed when the guest is off and all that it held is released.
func (g *Guest) Done() <-chan struct{} { return g.done }

// Shutdown presses the power button and waits. If the context ends first, the guest is left running.
func (g *Guest) Shutdown(ctx context.Context) error {
	// A press before systemd has its handlers is lost, so it is repeated.
	repeat := time.NewTicker(time.Second)
	defer repeat.Stop()
	for {
		g.signal(powerButton)
		select {
		case <-g.done:
			return g.err
		case <-ctx.Done():
			return fmt.Errorf("shut down guest %s: %w", g.cfg.Name, ctx.Err())
		case <-repeat.C:
		}
	}
}

// Kill cuts the power. It does nothing to a guest that is off.
func (g *Guest) Kill() error {
	g.signal(syscall.SIGKILL)
	select {
	case <-g.done:
		return g.err
	case <-time.After(time.Minute):
		return fmt.Errorf("guest %s is still there a minute after being killed", g.cfg.Name)
	}
}

func (g *Guest) signal(sig syscall.Signal) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.stopping = g.stopping || sig == syscall.SIGKILL
	_ = g.boot.init.Signal(sig) // It fails only if init has gone already.
}

// Command prepares a command that runs as root inside the guest, as if typed at its console.
func (g *Guest) Command(ctx context.Context, argv ...string) *exec.Cmd {
	g.mu.Lock()
	defer g.mu.Unlock()
	cmd := script(ctx, enterScript, append([]string{fmt.Sprint(g.boot.init.Pid)}, argv...)...)
	cmd.WaitDelay = time.Second
	if g.stopping {
		cmd.Err = errOff
	}
	return cmd
}

// Run runs a bash script inside the guest and returns its standard output.
func (g *Guest) Run(ctx context.Context, bash string) (string, error) {
	var stderr bytes.Buffer
	cmd := g.Command(ctx, "bash", "-euo", "pipefail", "-c", bash)
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("guest %s: %s: %w\n%s%s", g.cfg.Name, bash, err, out, &stderr)
	}
	return string(out), err
}

// WaitCloudInit waits until this boot's cloud-init has finished, and fails if it did.
func (g *Guest) WaitCloudInit(ctx context.Context) error {
	_, err := g.Run(ctx, "until [ -e /run/cloud-init/result.json ]; do sleep 0.2; done; cloud-init status --wait --long")
	return err
}

// WriteFile replaces a file in the running guest.
func (g *Guest) WriteFile(file File) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stopping {
		return errOff
	}
	return writeFiles(g.boot.path(), []File{file})
}

// AgentRunning reports whether qemu-guest-agent would answer.
func (g *Guest) AgentRunning() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, err := os.Stat(g.boot.path("/run/qemu-guest-agent"))
	return err == nil && !g.stopping
}

// ConsoleLog is the file that the console of every boot is appended to.
func (g *Guest) ConsoleLog() string { return filepath.Join(g.cfg.Dir, "console.log") }

var errOff = errors.New("the guest is off")
