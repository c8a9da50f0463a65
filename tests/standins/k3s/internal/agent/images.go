package agent

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"github.com/k3svm/k3svm/tests/standins/k3s/internal/config"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/host"
	"github.com/k3svm/k3svm/tests/standins/k3s/internal/images"
)

const sandboxImage = "docker.io/rancher/mirrored-pause:3.6"

// builtIn are the images that every node has. The stand-in charts' pods bring their program from the host.
var builtIn = []string{
	sandboxImage,
	"registry.k3svm.test/workload:1",
	"quay.io/cilium/cilium:v1.20.0",
	"quay.io/cilium/operator-generic:v1.20.0",
}

func importBuiltIn(ctx context.Context, s *config.Settings, snapshotter string) error {
	stamp := s.AgentPath("containerd/stand-in-images")
	if host.Exists(stamp) {
		return nil
	}
	archive, err := images.Archive(ctx, builtIn...)
	if err != nil {
		return fmt.Errorf("make images: %w", err)
	}
	if err := importTar(ctx, bytes.NewReader(archive), snapshotter); err != nil {
		return err
	}
	syscall.Sync() // the stamp must not outlive the images in a power cut
	return host.WriteFile(stamp, nil, 0o600)
}

// importArchives only logs a failure, as k3s does.
func importArchives(ctx context.Context, folder, snapshotter string) {
	entries, _ := os.ReadDir(folder) // most nodes have no such folder
	for _, entry := range entries {
		if entry.IsDir() {
			continue
		}
		path := filepath.Join(folder, entry.Name())
		log.Printf("Importing images from %s", path)
		if err := importArchive(ctx, path, snapshotter); err != nil {
			log.Printf("Failed to import %s: %v", path, err)
		}
	}
}

func importArchive(ctx context.Context, path, snapshotter string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	archive, err := images.Decompress(path, file)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	return importTar(ctx, archive, snapshotter)
}

func importTar(ctx context.Context, archive io.Reader, snapshotter string) error {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, "ctr", "--address", ContainerdSocket, "--connect-timeout", "2m", "--namespace", "k8s.io",
		"images", "import", "--snapshotter", snapshotter, "-")
	cmd.Stdin = archive
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("import images: %w: %s", err, output)
	}
	return nil
}
