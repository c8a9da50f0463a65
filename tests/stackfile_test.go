//go:build lab

package tests

import (
	"bytes"
	"context"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/k3svm/k3svm/tests/scenario"
)

// password is as awkward as they come. Its marker survives any quoting, so that a search finds it.
const (
	passwordMarker = "hunter2x7"
	password       = `"it's" $HOME \n \ ` + passwordMarker + "\n`id` {{ x }}: #"
)

// use takes one of the stack files in testdata in place of the target's.
func (s *story) use(file string) {
	s.Helper()
	config, err := scenario.LoadConfig(filepath.Join("tests", "testdata", file))
	s.must(err)
	config.Set("protect", false)
	config.UseMirror()
	s.stack.Config = config
	delete(s.stack.Env, "PROXMOX_VE_ENDPOINT")
}

// in is the story of another of the stack's clusters.
func (s *story) in(cluster string) *story {
	s.Helper()
	other := *s
	var err error
	other.clients, err = s.clients.Of(cluster)
	s.must(err)
	return &other
}

func (s *story) wantSecret(namespace, name, key, want string) {
	s.Helper()
	encoded := s.kubectl("get", "secret", name, "--namespace", namespace, "--output", "jsonpath={.data."+key+"}")
	if got, _ := base64.StdEncoding.DecodeString(encoded); string(got) != want {
		s.Errorf("%s of %s/%s is %q, want %q", key, namespace, name, got, want)
	}
}

func (s *story) wantKubectl(want string, args ...string) {
	s.Helper()
	s.eventually(time.Minute, func() error {
		if got, err := s.clients.Kubectl(s.ctx, args...); err != nil || strings.TrimSpace(got) != want {
			return fmt.Errorf("kubectl %v prints %q, want %q (%w)", args, got, want, err)
		}
		return nil
	})
}

// watchCommandLines looks for the texts in the process list, which in the lab has the guests' processes too.
// The function that it returns ends the watch.
func (s *story) watchCommandLines(texts ...string) func() {
	ctx, cancel := context.WithCancel(s.ctx)
	var wg sync.WaitGroup
	sawGuest := false
	wg.Go(func() {
		for ; ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
			for _, file := range files {
				line, _ := os.ReadFile(file)
				sawGuest = sawGuest || bytes.Contains(line, []byte("sudo\x00-n"))
				for i, text := range texts {
					if program, _, _ := bytes.Cut(line, []byte{0}); bytes.Contains(line, []byte(text)) {
						s.Errorf("%s has secret %d on its command line", program, i)
					}
				}
			}
		}
	})
	s.Cleanup(func() { cancel(); wg.Wait() })
	return func() {
		cancel()
		if wg.Wait(); !sawGuest {
			s.Error("the process list never showed a script on a guest")
		}
	}
}
