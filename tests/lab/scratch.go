package lab

import (
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// A lab's folder is on disk, since it holds VMs' disks, and has a short path, since it holds sockets.
const (
	scratchParent  = "/var/tmp"
	scratchPattern = "k3svm-lab-*"
	planFile       = "plan.json"
)

// Files up to this size are copied from the cache rather than linked, so that a test may edit them.
const copyLimit = 4 << 20

func (p plan) path(name string) string { return filepath.Join(p.Scratch, name) }

// newScratch makes a lab's folder, and locks it for as long as the file stays open.
func newScratch() (*os.File, error) {
	dir, err := os.MkdirTemp(scratchParent, scratchPattern)
	if err != nil {
		return nil, err
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return nil, err
	}
	return lockDir(dir)
}

// sweepScratch removes the folders of labs that were killed before they could.
func sweepScratch() {
	// A folder gets its plan only once it is locked, so one that is just being made is safe.
	plans, _ := filepath.Glob(filepath.Join(scratchParent, scratchPattern, planFile))
	for _, path := range plans {
		if dir, err := lockDir(filepath.Dir(path)); err == nil {
			_ = os.RemoveAll(dir.Name()) // The next lab tries again.
			_ = dir.Close()
		}
	}
}

func lockDir(path string) (*os.File, error) {
	dir, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(int(dir.Fd()), unix.LOCK_EX|unix.LOCK_NB); err != nil {
		_ = dir.Close()
		return nil, fmt.Errorf("lock %s: %w", path, err)
	}
	return dir, nil
}

// furnish fills the lab's folder.
func (p plan) furnish() error {
	if err := p.write(p.path(planFile)); err != nil {
		return err
	}
	for _, dir := range []string{"bin", "log", "mirror", "tmp"} {
		if err := os.Mkdir(p.path(dir), 0o755); err != nil {
			return err
		}
	}
	if err := writeFile(p.path("home/.config/go/telemetry/mode"), "off"); err != nil {
		return err
	}
	for _, file := range p.Files {
		if err := place(file.Source, p.path(file.Path)); err != nil {
			return err
		}
	}
	return nil
}

func place(source, target string) error {
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(target), 0o755); err != nil {
		return err
	}
	if info.IsDir() || info.Size() > copyLimit || info.Mode()&0o100 != 0 {
		return os.Symlink(source, target)
	}
	data, err := os.ReadFile(source)
	if err != nil {
		return err
	}
	return os.WriteFile(target, data, 0o644)
}

func writeFile(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o644)
}
