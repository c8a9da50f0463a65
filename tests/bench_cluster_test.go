//go:build lab && e2e

package tests

import (
	"path/filepath"
	"testing"

	"github.com/k3svm/k3svm/internal/backup"
	"github.com/k3svm/k3svm/tests/scenario"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

func nativeStory(b *testing.B, workers int) *story {
	s := newStory(b, newProxmox(b, proxmox.Options{}))
	s.setWorkers(workers)
	return s
}

func (s *story) setWorkers(count int) {
	if count > 0 {
		s.set(cluster+".workers.w", block{"count": count, "firstAddress": "192.168.1.71"})
	}
}

// BenchmarkThreeServers builds three native-speed servers, and then does what their owner would.
func BenchmarkThreeServers(b *testing.B) {
	inRounds(b, contender{"floor", func(b *testing.B) {
		floor := newBare(nativeStory(b, 0))
		floor.timeFloor("three-floor")
		floor.timeRoll("resize-floor")
	}}, contender{"peer", func(b *testing.B) {
		p := newPeer(nativeStory(b, 0))
		p.timeFirstRun("three-peer")
		p.timed("unchanged-peer", p.play)
	}}, contender{"pulumi", func(b *testing.B) {
		s := nativeStory(b, 0)
		s.timedUp("three-pulumi", byCLI)
		s.connect()
		s.wantHealthy()
		before := s.runs()
		s.timeUnchanged("unchanged", s.timed)
		s.wantUntouched(before)
		s.set(servers+".memory", "5GiB")
		s.timedUp("resize-pulumi", byCLI)
		s.setWorkers(1)
		s.timedUp("worker-pulumi", byCLI)
		s.connect()
		s.wantHealthy()
	}}, contender{"api", func(b *testing.B) {
		nativeStory(b, 0).timedUp("three-api", byAPI)
	}})
}

// BenchmarkCommands times the CLI on three native-speed servers, and then gives them add-ons.
func BenchmarkCommands(b *testing.B) {
	inRounds(b, contender{"ours", func(b *testing.B) {
		s := nativeStory(b, 0)
		s.must(s.stack.Save())
		s.pulumi("up", "--yes", "--skip-preview")
		s.stack.Env[backup.PassphraseEnv] = "for the benchmark"
		snapshot := filepath.Join(s.TempDir(), "cluster.k3svm.age")
		for _, args := range [][]string{
			{"status"},
			{"doctor"},
			{"kubeconfig"},
			{"inventory", s.TempDir()},
			{"ssh", first, "true"},
			{"snapshot", snapshot},
			{"restart", third, "--yes"},
			{"replace", third, "--yes"},
			{"restore", snapshot, "--yes"},
		} {
			s.timed("k3svm-"+args[0], func() { s.run(k3svm(), append([]string{args[0], "--stack", scenario.Name}, args[1:]...)...) })
		}
		s.set(cluster+".longhorn.version", "1.12.1")
		s.set(cluster+".gitops", block{"engine": "flux", "url": "https://git.example.net/ops/cluster.git"})
		s.stack.Config.UseMirror()
		s.timedUp("addons", byCLI)
		s.connect()
		s.wantHealthy()
	}})
}

// BenchmarkSixNodes builds three native-speed servers and three workers, and destroys them.
func BenchmarkSixNodes(b *testing.B) {
	inRounds(b, contender{"floor", func(b *testing.B) {
		floor := newBare(nativeStory(b, 3))
		floor.timeFloor("six-floor")
		floor.timeWipe("destroy-floor")
	}}, contender{"peer", func(b *testing.B) {
		newPeer(nativeStory(b, 3)).timeFirstRun("six-peer")
	}}, contender{"pulumi", func(b *testing.B) {
		s := nativeStory(b, 3)
		s.timedUp("six-pulumi", byCLI)
		s.connect()
		s.wantHealthy()
		s.timed("six-preview", func() { s.pulumi("preview", "--expect-no-changes") })
		s.timed("destroy-pulumi", func() { s.pulumi("destroy", "--yes", "--skip-preview") })
	}}, contender{"api", func(b *testing.B) {
		nativeStory(b, 3).timedUp("six-api", byAPI)
	}})
}

// BenchmarkEmulated builds three servers on QEMU guests.
func BenchmarkEmulated(b *testing.B) {
	inRounds(b, contender{"floor", func(b *testing.B) {
		floor := newBare(newStory(b, newLibvirt(b)))
		floor.timeFloor("qemu-floor")
		floor.remove()
	}}, contender{"pulumi", func(b *testing.B) {
		s := newStory(b, newLibvirt(b))
		s.timedUp("qemu-pulumi", byCLI)
		s.destroy()
	}})
}
