//go:build lab && e2e

package tests

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/scenario"
)

// killer ends `pulumi up` at seeded points. Each point lies in its own slice of the time that the work takes.
type killer struct {
	*story
	dice *rand.Rand
}

// upKilledAt reports whether the run was still under way when its time came.
func (k killer) upKilledAt(after time.Duration) bool {
	k.Helper()
	k.must(k.stack.Save())
	cmd := k.stack.Command(k.ctx, "pulumi", "up", "--stack", scenario.Name, "--yes", "--skip-preview", "--non-interactive", "--suppress-outputs")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Stdout = &timedLines{to: k.Output(), start: time.Now()}
	cmd.Stderr = cmd.Stdout
	k.must(cmd.Start())
	timer := time.AfterFunc(after, func() {
		// Plugins have process groups of their own, but share the session.
		_, _ = scenario.Run(k.ctx, "pkill", "--signal", "KILL", "--session", fmt.Sprint(cmd.Process.Pid))
	})
	err := cmd.Wait()
	if timer.Stop() || err == nil {
		k.must(err)
		return false
	}
	k.Logf("killed after %s", after.Round(time.Millisecond))
	_, err = k.stack.Run(k.ctx, "pulumi", "cancel", "--stack", scenario.Name, "--yes")
	k.must(err)
	return true
}

// killAndRerun does the same piece of work n times. It kills each run, and has the next one finish it.
func (k killer) killAndRerun(n int, prepare func(), check func()) {
	k.Helper()
	prepare()
	start := time.Now()
	k.up()
	took := time.Since(start)
	for point := 0; point < n; {
		prepare()
		// The last tenth is left out: a run may be that much quicker than the first.
		if k.upKilledAt(time.Duration(0.9 * float64(took) * (float64(point) + k.dice.Float64()) / float64(n))) {
			point++
		} else {
			took = took * 4 / 5
		}
		k.up()
		k.wantHealthy()
		check()
	}
}

// A user's `pulumi up` is killed at 20 points. Running it again always ends well.
func TestKilled(t *testing.T) {
	start := func(t *testing.T, seed uint64) (killer, func()) {
		k := killer{newStory(t, onProxmox(t)), rand.New(rand.NewPCG(seed, 0))}
		// Each server has a VM, an OS disk, two data disks and a seed. All share an image and the disks' keeper.
		noOrphans := func() {
			t.Helper()
			if held := k.target.holdings(k.story); len(held) != 5*len(k.clients.Servers)+2 {
				t.Fatalf("for %d servers, Proxmox holds %v", len(k.clients.Servers), slices.Sorted(slices.Values(held)))
			}
		}
		return k, noOrphans
	}
	t.Run("create", func(t *testing.T) {
		k, noOrphans := start(t, 1)
		k.killAndRerun(7, k.destroy, noOrphans)
		k.destroy()
	})
	t.Run("roll", func(t *testing.T) {
		k, noOrphans := start(t, 2)
		k.up()
		w, memory := k.watch(), 4096
		k.killAndRerun(7, func() { memory += 128; k.set(servers+".memory", fmt.Sprint(memory, "MiB")) }, func() {
			noOrphans()
			for _, server := range k.clients.Servers {
				var config struct{ Memory string }
				on := k.target.(*proxmoxTarget)
				if k.must(on.owner.Get(k.ctx, on.vm(k.story, server).path("/config?current=1"), &config)); config.Memory != fmt.Sprint(memory) {
					t.Fatalf("%s runs with %s MiB, not %d", server, config.Memory, memory)
				}
			}
		})
		w.acquits()
	})
	t.Run("scale-down", func(t *testing.T) {
		k, noOrphans := start(t, 3)
		k.set("allowDelete", "k3s-dev.servers")
		k.set(servers+".count", 1)
		k.up()
		w := k.watch()
		k.killAndRerun(6, func() { k.set(servers+".count", 3); k.up(); k.set(servers+".count", 1) }, noOrphans)
		w.acquits()
	})
}
