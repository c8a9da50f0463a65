package download

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/k3svm/k3svm/internal/localpath"
	"github.com/k3svm/k3svm/internal/once"
	"github.com/k3svm/k3svm/internal/plan"
	"github.com/k3svm/k3svm/internal/progress"
)

// keepUnused is how long the cache keeps a file that no run has asked for.
const keepUnused = 30 * 24 * time.Hour

var fetched once.Results[File, string]

// Open returns the file, verified, with its size. A URL is downloaded once into the user's cache,
// which is only that: any computer can do without it.
func (f File) Open(ctx context.Context) (*os.File, int64, error) {
	progress.Status(ctx, "waiting for %s", f.Name())
	path, err := fetched.Get(f, func() (string, error) { return f.fetch(ctx) })
	if err != nil {
		return nil, 0, err
	}
	info, err := os.Stat(path)
	if err != nil {
		return nil, 0, err
	}
	file, err := os.Open(path)
	return file, info.Size(), err
}

func (f File) fetch(ctx context.Context) (string, error) {
	verify := func(r io.Reader, size int64) error {
		return f.Verify(progress.Meter(ctx, "verifying "+f.Name(), size, r))
	}
	if !plan.IsURL(f.Source) {
		return localpath.Expand(f.Source), readFile(f.Source, verify)
	}
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	folder := filepath.Join(cache, "k3svm", "downloads")
	algorithm, digest := f.Checksum.Split()
	path := filepath.Join(folder, algorithm+"-"+digest)
	if readFile(path, verify) == nil {
		return path, os.Chtimes(path, time.Time{}, time.Now())
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return "", err
	}
	prune(folder)
	return path, read(context.WithValue(ctx, verifiedKey{}, true), f.Source, func(r io.Reader, size int64) error {
		return f.store(progress.Meter(ctx, "downloading "+f.Name(), size, r), path)
	})
}

func (f File) store(content io.Reader, path string) error {
	partial, err := os.CreateTemp(filepath.Dir(path), "partial-")
	if err != nil {
		return err
	}
	defer os.Remove(partial.Name())
	defer partial.Close()
	if err := f.Verify(io.TeeReader(content, partial)); err != nil {
		return err
	}
	return os.Rename(partial.Name(), path)
}

// prune keeps `latest` images from piling up. What it can't remove does no harm.
func prune(folder string) {
	entries, _ := os.ReadDir(folder)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > keepUnused {
			_ = os.Remove(filepath.Join(folder, entry.Name()))
		}
	}
}
