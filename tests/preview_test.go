//go:build lab && e2e

package tests

import (
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// BenchmarkUnchanged times the runs that find nothing to do, on three native-speed servers.
func BenchmarkUnchanged(b *testing.B) {
	s := newStory(b, newProxmox(b, proxmox.Options{}))
	start := time.Now()
	s.up()
	b.Logf("the first up took %.1f s", time.Since(start).Seconds())
	timed := func(name string, run func() error) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := run(); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
	for _, run := range [][]string{{"preview"}, {"up", "--yes", "--skip-preview"}, {"up", "--yes", "--skip-preview", "--refresh"}} {
		timed("pulumi "+strings.Join(run, " "), func() error {
			_, err := s.stack.Run(s.ctx, "pulumi", append(run, "--stack", scenario.Name, "--expect-no-changes")...)
			return err
		})
	}
	timed("Automation API up", func() error {
		_, err := s.stack.Stack.Up(s.ctx, optup.ExpectNoChanges())
		return err
	})
	for _, run := range [][]string{{"status", "--stack", scenario.Name}, {"check", s.stack.File()}} {
		timed("k3svm "+run[0], func() error {
			_, err := s.stack.Run(s.ctx, filepath.Join(scenario.Root(), "bin", "k3svm"), run...)
			return err
		})
	}
}
