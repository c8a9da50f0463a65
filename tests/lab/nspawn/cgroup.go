package nspawn

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

const (
	cgroupRoot   = "/sys/fs/cgroup"
	cgroupPrefix = "k3svm-guest-"
)

// cgroup is a guest's folder in every hierarchy, below this process's own.
type cgroup struct {
	// dirs are held open and locked, which tells Sweep that their owner is alive.
	dirs    []*os.File
	unified *os.File
	filter  *os.File
	// The janitor empties and removes the folders when leash closes, which this process's death does too.
	janitor *exec.Cmd
	leash   io.Closer
}

var sweepOnce sync.Once

func newCgroup() (*cgroup, error) {
	sweepOnce.Do(Sweep)
	c := &cgroup{}
	err := c.makeDirs(cgroupPrefix + strings.ToLower(rand.Text()[:10]))
	if err = errors.Join(err, c.startJanitor()); err != nil {
		return nil, errors.Join(fmt.Errorf("make cgroups: %w", err), c.release())
	}
	return c, nil
}

func (c *cgroup) makeDirs(name string) error {
	own, err := os.ReadFile("/proc/self/cgroup")
	if err != nil {
		return err
	}
	// Between making a folder and locking it, a sweep would take it for abandoned.
	root, err := lockDir(cgroupRoot, unix.LOCK_SH)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()

	for line := range strings.Lines(string(own)) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		controllers := strings.TrimPrefix(fields[1], "name=")
		path := filepath.Join(hierarchy(controllers), fields[2], name)
		if err := os.Mkdir(path, 0o755); err != nil {
			return err
		}
		dir, err := lockDir(path, unix.LOCK_EX)
		if err != nil {
			return err
		}
		c.dirs = append(c.dirs, dir)
		switch controllers {
		case "":
			c.unified = dir
		case "cpuset":
			// A new cpuset has no CPU and no memory, and takes no process until it has.
			if err := errors.Join(inherit(path, "cpuset.cpus"), inherit(path, "cpuset.mems")); err != nil {
				return err
			}
		}
	}
	if c.unified == nil {
		return errors.New("the device filter needs the unified hierarchy, and there is none")
	}
	return nil
}

func hierarchy(controllers string) string {
	if _, err := os.Stat(cgroupRoot + "/unified"); err == nil && controllers == "" {
		return cgroupRoot + "/unified"
	}
	return filepath.Join(cgroupRoot, controllers)
}

func inherit(dir, file string) error {
	value, err := os.ReadFile(filepath.Join(dir, "..", file))
	if err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(dir, file), value, 0o644)
}

func lockDir(path string, how int) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), how); err != nil {
		return nil, errors.Join(err, dir.Close())
	}
	return dir, nil
}

func (c *cgroup) startJanitor() (err error) {
	c.janitor = script(context.Background(), janitorScript, c.paths()...)
	c.janitor.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if c.leash, err = c.janitor.StdinPipe(); err != nil {
		return err
	}
	return c.janitor.Start()
}

func (c *cgroup) paths() []string {
	paths := make([]string, len(c.dirs))
	for i, dir := range c.dirs {
		paths[i] = dir.Name()
	}
	return paths
}

func (c *cgroup) processes() []int {
	var pids []int
	for _, dir := range subdirs(c.unified.Name()) {
		text, _ := os.ReadFile(filepath.Join(dir, "cgroup.procs"))
		for field := range strings.FieldsSeq(string(text)) {
			if pid, err := strconv.Atoi(field); err == nil {
				pids = append(pids, pid)
			}
		}
	}
	return pids
}

func (c *cgroup) release() (err error) {
	if c.leash != nil {
		_ = c.leash.Close()
		if err = c.janitor.Wait(); err != nil {
			err = fmt.Errorf("remove cgroups %v: %w", c.paths(), err)
		}
	}
	for _, file := range append(c.dirs, c.filter) {
		_ = file.Close()
	}
	return err
}

// Sweep removes the empty cgroups of guests whose owner has gone. They are left only when
// a whole PID namespace is killed, janitors included. Start sweeps once by itself.
func Sweep() {
	root, err := lockDir(cgroupRoot, unix.LOCK_EX)
	if err != nil {
		return
	}
	defer func() { _ = root.Close() }()
	for _, path := range subdirs(cgroupRoot) {
		if !strings.HasPrefix(filepath.Base(path), cgroupPrefix) {
			continue
		}
		dir, err := lockDir(path, unix.LOCK_EX|unix.LOCK_NB)
		if err != nil {
			continue
		}
		for _, sub := range subdirs(path) {
			_ = unix.Rmdir(sub) // The kernel refuses one that is in use.
		}
		_ = dir.Close()
	}
}

// subdirs lists a tree's folders, children before their parents.
func subdirs(root string) []string {
	var dirs []string
	_ = filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() {
			dirs = append(dirs, path)
		}
		return nil
	})
	slices.Reverse(dirs)
	return dirs
}
