package agent

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"slices"
	"strings"
)

const sandboxImage = "docker.io/rancher/mirrored-pause:3.6"

// imageNames all name one image of a few megabytes: the guest's own shell and tools. It idles until told
// to stop. The Cilium stand-in's pods bring their program from the host.
var imageNames = []string{
	sandboxImage,
	"registry.k3svm.test/workload:1",
	"quay.io/cilium/cilium:v1.20.0",
	"quay.io/cilium/operator-generic:v1.20.0",
}

var imagePrograms = []string{"/bin/sh", "/bin/sleep", "/bin/cat"}

const imageConfig = `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]},
"config":{"Env":["PATH=/bin"],"Cmd":["/bin/sh","-c","trap 'exit 0' TERM; sleep infinity & wait"]}}`

// imageArchive makes what `docker save` would.
func imageArchive(ctx context.Context) ([]byte, error) {
	linked, err := exec.CommandContext(ctx, "ldd", imagePrograms...).Output()
	if err != nil {
		return nil, fmt.Errorf("ldd: %w", err)
	}
	files := map[string][]byte{}
	for _, path := range slices.Concat(imagePrograms, regexp.MustCompile(`/lib\S+`).FindAllString(string(linked), -1)) {
		if files[strings.TrimPrefix(path, "/")], err = os.ReadFile(path); err != nil {
			return nil, err
		}
	}
	layer, err := tarOf(files)
	if err != nil {
		return nil, err
	}
	manifest, err := json.Marshal([]struct {
		Config           string
		RepoTags, Layers []string
	}{{"config.json", imageNames, []string{"layer.tar"}}})
	if err != nil {
		return nil, err
	}
	return tarOf(map[string][]byte{
		"manifest.json": manifest,
		"config.json":   fmt.Appendf(nil, imageConfig, runtime.GOARCH, sha256.Sum256(layer)),
		"layer.tar":     layer,
	})
}

func tarOf(files map[string][]byte) ([]byte, error) {
	var buffer bytes.Buffer
	archive := tar.NewWriter(&buffer)
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if err := archive.WriteHeader(&tar.Header{Name: name, Mode: 0o755, Size: int64(len(files[name]))}); err != nil {
			return nil, err
		}
		if _, err := archive.Write(files[name]); err != nil {
			return nil, err
		}
	}
	err := archive.Close()
	return buffer.Bytes(), err
}
