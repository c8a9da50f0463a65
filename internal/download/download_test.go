package download

import (
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
)

const content = "the image"

var (
	sum256 = fmt.Sprintf("%x", sha256.Sum256([]byte(content)))
	sum512 = fmt.Sprintf("%x", sha512.Sum512([]byte(content)))
)

func serve(t *testing.T, handler http.HandlerFunc) string {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	t.Setenv("HOME", t.TempDir())
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}

func files(byPath map[string]string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		text, exists := byPath[r.URL.Path]
		if !exists {
			w.WriteHeader(http.StatusNotFound)
		}
		fmt.Fprint(w, text)
	}
}

func TestChecksumComesFromThePublishersFile(t *testing.T) {
	other := strings.Repeat("0", 64)
	url := serve(t, files(map[string]string{
		"/debian/SHA512SUMS": other + other + "  a.qcow2.json\n" + sum512 + "  a.qcow2\n",
		"/ubuntu/SHA256SUMS": other + " *old-a b.img\r\n" + sum256 + " *a b.img\r\n",
	}))
	for path, want := range map[string]string{"/debian/a.qcow2": "sha512:" + sum512, "/ubuntu/a%20b.img?x=1/2": "sha256:" + sum256, "/debian/b.qcow2": ""} {
		file, err := Image(t.Context(), plan.Image{Source: url + path})
		if string(file.Checksum) != want || (err != nil) != (want == "") {
			t.Errorf("%s: %s, %v", path, file.Checksum, err)
		}
	}
}

func TestADamagedDownloadIsNeverUsed(t *testing.T) {
	file := File{serve(t, files(map[string]string{"/a": "something else"})) + "/a", plan.Checksum("sha256:" + sum256)}
	if _, _, err := file.Open(t.Context()); err == nil || !strings.Contains(err.Error(), "it is damaged") {
		t.Errorf("got %v", err)
	}
	cache, _ := os.UserCacheDir()
	if kept, _ := filepath.Glob(filepath.Join(cache, "k3svm", "downloads", "*")); len(kept) > 0 {
		t.Errorf("the cache keeps %v", kept)
	}
}

func TestAPassingFaultIsRetriedAndTheCacheIsVerified(t *testing.T) {
	var requests atomic.Int32
	file := File{serve(t, func(w http.ResponseWriter, _ *http.Request) {
		if requests.Add(1) == 1 {
			w.WriteHeader(http.StatusBadGateway)
		}
		fmt.Fprint(w, content)
	}) + "/a", plan.Checksum("sha256:" + sum256)}
	for _, step := range []struct {
		damage   bool
		requests int32
	}{{false, 2}, {true, 2}, {false, 3}} {
		path, err := file.fetch(t.Context())
		if got, _ := os.ReadFile(path); err != nil || string(got) != content || requests.Load() != step.requests {
			t.Fatalf("got %q after %d requests, %v", got, requests.Load(), err)
		}
		if step.damage {
			_ = os.WriteFile(path, []byte("rot"), 0o600)
		}
	}
}

func TestALocalImageIsHeldAgainstASumsFileBesideIt(t *testing.T) {
	for sums, wantOK := range map[string]bool{"": true, sum256 + "  a.img": true, strings.Repeat("0", 64) + "  a.img": false} {
		dir := t.TempDir()
		_ = os.WriteFile(filepath.Join(dir, "a.img"), []byte(content), 0o600)
		_ = os.WriteFile(filepath.Join(dir, "SHA256SUMS"), []byte(sums), 0o600)
		file, err := Image(t.Context(), plan.Image{Source: filepath.Join(dir, "a.img")})
		if err == nil {
			var opened io.Closer
			if opened, _, err = file.Open(t.Context()); err == nil {
				_ = opened.Close()
			}
		}
		if (err == nil) != wantOK {
			t.Errorf("with the sums %q: %v", sums, err)
		}
	}
}

func TestDescribeGoesByContent(t *testing.T) {
	qcow2 := "QFI\xfb\x00\x00\x00\x03" + strings.Repeat("\x00", 16) + "\x00\x00\x00\x00\xc0\x00\x00\x00"
	url := serve(t, files(map[string]string{"/a.img": qcow2, "/b.qcow2": strings.Repeat("\x00", 510) + "\x55\xaa", "/c.qcow2": "<html>"}))
	for path, want := range map[string]DiskImage{"/a.img": {"qcow2", 3 * plan.GiB}, "/b.qcow2": {Format: "raw"}, "/c.qcow2": {}} {
		if got, err := Describe(t.Context(), url+path); got != want || (err != nil) != (want.Format == "") {
			t.Errorf("%s: %v, %v", path, got, err)
		}
	}
}
