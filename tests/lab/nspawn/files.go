package nspawn

import (
	"bytes"
	"context"
	"embed"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
)

var (
	//go:embed scripts/launch.sh
	launchScript string
	//go:embed scripts/janitor.sh
	janitorScript string
	//go:embed scripts/enter.sh
	enterScript string

	// layer lies between the shared root and the guest's own writes.
	//go:embed layer
	layer embed.FS
)

func script(ctx context.Context, text string, args ...string) *exec.Cmd {
	return exec.CommandContext(ctx, "bash", append([]string{"-c", text, "k3svm-guest"}, args...)...)
}

// prepareDir lays out an OS disk, keeping what earlier boots wrote.
func prepareDir(dir string) error {
	for _, sub := range []string{"upper", "work", "base", "root"} {
		if err := os.MkdirAll(filepath.Join(dir, sub), 0o755); err != nil {
			return err
		}
	}
	return fs.WalkDir(layer, "layer", func(path string, entry fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if entry.IsDir() {
			return os.MkdirAll(filepath.Join(dir, path), 0o755)
		}
		content, err := layer.ReadFile(path)
		if err != nil {
			return err
		}
		mode := fs.FileMode(0o644)
		if bytes.HasPrefix(content, []byte("#!")) {
			mode = 0o755
		}
		return os.WriteFile(filepath.Join(dir, path), content, mode)
	})
}
