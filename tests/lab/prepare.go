package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
)

const (
	packagesScript = "scripts/lab-packages.sh"
	filesScript    = "scripts/lab-files.sh"
)

// File is something in the cache, and where each lab has it.
type File struct {
	Path   string // relative to the lab's folder
	Source string
}

// Prepare installs and builds whatever the lab lacks, saying so on standard error.
func Prepare(ctx context.Context) ([]File, error) {
	checkout, err := findCheckout()
	if err != nil {
		return nil, err
	}
	if _, err := output(ctx, filepath.Join(checkout, packagesScript)); err != nil {
		return nil, err
	}
	list, err := output(ctx, filepath.Join(checkout, filesScript))
	if err != nil {
		return nil, err
	}
	var files []File
	for line := range strings.Lines(string(list)) {
		path, source, ok := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if !ok {
			return nil, fmt.Errorf("%s printed %q, which isn't two paths", filesScript, line)
		}
		files = append(files, File{Path: path, Source: source})
	}
	return files, nil
}

// findCheckout looks above the working directory, and then where this program was built.
func findCheckout() (string, error) {
	cwd, err := os.Getwd()
	if err != nil {
		return "", err
	}
	_, source, _, _ := runtime.Caller(0)
	for _, dir := range []string{cwd, source} {
		for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
			if _, err := os.Stat(filepath.Join(dir, filesScript)); err == nil {
				return dir, nil
			}
		}
	}
	return "", errors.New("run the lab from inside a checkout of k3svm")
}

func output(ctx context.Context, name string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stderr = os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return out, nil
}
