// Package snapshot keeps etcd's snapshot files as k3s does, and is `k3s etcd-snapshot`.
package snapshot

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"log"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
)

// Zip ends the name of a compressed snapshot. k3s goes by the name, never by the content.
const Zip = ".zip"

// ErrNoS3 is k3s's answer when it can't reach the bucket.
var ErrNoS3 = errors.New("failed to initialize S3 client: the k3s stand-in does not implement S3")

// File is a snapshot on a server's disk.
type File struct {
	Path    string
	Size    int64
	Created time.Time
}

// Folder makes the default folder. Any other must exist.
func Folder(s *config.Settings, dir string) (string, error) {
	standard := s.ServerPath("db/snapshots")
	if dir == "" || dir == standard {
		return standard, os.MkdirAll(standard, 0o700)
	}
	info, err := os.Stat(dir)
	if err == nil && !info.IsDir() {
		err = fmt.Errorf("%s is not a directory", dir)
	}
	if err != nil {
		return "", fmt.Errorf("failed to get etcd-snapshot-dir: %w", err)
	}
	return dir, nil
}

// List gives a folder's files, oldest first.
func List(dir string) ([]File, error) {
	var files []File
	err := filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err != nil || info.IsDir() {
			return err
		}
		file := File{Path: path, Size: info.Size(), Created: info.ModTime()}
		if seconds, err := strconv.ParseInt(strings.TrimSuffix(path[strings.LastIndex(path, "-")+1:], Zip), 10, 64); err == nil {
			file.Created = time.Unix(seconds, 0)
		}
		files = append(files, file)
		return nil
	})
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Path, b.Path)) })
	return files, err
}

// Prune keeps the newest of the files whose names begin with the prefix. Less than 1 keeps all.
func Prune(dir, prefix string, keep int) error {
	if keep < 1 {
		return nil
	}
	files, err := List(dir)
	if err != nil {
		return err
	}
	files = slices.DeleteFunc(files, func(f File) bool { return !strings.HasPrefix(filepath.Base(f.Path), prefix) })
	for _, file := range files[:max(0, len(files)-keep)] {
		log.Printf("Removing local snapshot %s", file.Path)
		err = errors.Join(err, os.Remove(file.Path))
	}
	return err
}

// Compress replaces a file with an archive of it.
func Compress(path string) error {
	data, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var packed bytes.Buffer
	archive := zip.NewWriter(&packed)
	entry, err := archive.Create(filepath.Base(path))
	if err != nil {
		return err
	}
	_, err = entry.Write(data)
	if err := errors.Join(err, archive.Close()); err != nil {
		return err
	}
	return errors.Join(host.WriteFile(path+Zip, packed.Bytes(), 0o600), os.Remove(path))
}

// Decompress unpacks an archive beside itself, and returns the snapshot's path.
func Decompress(path string) (string, error) {
	archive, err := zip.OpenReader(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = archive.Close() }()
	if len(archive.File) != 1 {
		return "", fmt.Errorf("%s does not hold exactly one file", path)
	}
	data, err := fs.ReadFile(archive, archive.File[0].Name)
	if err != nil {
		return "", err
	}
	plain := strings.TrimSuffix(path, Zip)
	return plain, host.WriteFile(plain, data, 0o600)
}
