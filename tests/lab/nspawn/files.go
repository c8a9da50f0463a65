package nspawn

import (
	"bytes"
	"context"
	"embed"
	"errors"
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

// writeFiles follows no link out of dir: a guest's absolute links would lead to the host's files.
func writeFiles(dir string, files []File) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer func() { _ = root.Close() }()
	for _, file := range files {
		mode := fs.FileMode(0o644)
		if file.Private {
			mode = 0o600
		}
		if err := errors.Join(root.MkdirAll(filepath.Dir(file.Path), 0o755), root.RemoveAll(file.Path)); err != nil {
			return err
		}
		if err := root.WriteFile(file.Path, []byte(file.Content), mode); err != nil {
			return err
		}
	}
	return nil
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
