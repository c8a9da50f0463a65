// Package images makes and reads archives of container images.
package images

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

var imagePrograms = []string{"/bin/sh", "/bin/sleep", "/bin/cat"}

const imageConfig = `{"architecture":%q,"os":"linux","rootfs":{"type":"layers","diff_ids":["sha256:%x"]},
"config":{"Env":["PATH=/bin"],"Cmd":["/bin/sh","-c","trap 'exit 0' TERM; sleep infinity & wait"]}}`

// Archive makes what `docker save` would. The names all name one image of a few megabytes: this machine's own
// shell and tools. It idles until told to stop.
func Archive(ctx context.Context, names ...string) ([]byte, error) {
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
	}{{"config.json", names, []string{"layer.tar"}}})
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
