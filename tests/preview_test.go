//go:build lab && e2e

package tests

import (
	"strings"
	"testing"

	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// BenchmarkUnchanged times the runs that find nothing to do, on three native-speed servers.
func BenchmarkUnchanged(b *testing.B) {
	s := newStory(b, newProxmox(b, proxmox.Options{}))
	s.up()
	for _, run := range [][]string{{"preview"}, {"up", "--yes", "--skip-preview"}, {"up", "--yes", "--skip-preview", "--refresh"}} {
		b.Run(strings.Join(run, " "), func(b *testing.B) {
			for b.Loop() {
				if _, err := s.stack.Run(b.Context(), "pulumi", append(run, "--stack", scenario.Name, "--expect-no-changes")...); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
