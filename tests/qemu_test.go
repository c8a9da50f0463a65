//go:build lab && e2e

package tests

import (
	"strconv"
	"strings"
	"testing"
)

func TestFirstClusterOnLibvirt(t *testing.T) { firstCluster(t, onLibvirt(t), 3).loseAndDestroy() }

// A user gives three servers more of everything. It takes QEMU, whose guests see their hardware.
// Emulated, they need two cores to themselves.
func TestResizeOnLibvirt(t *testing.T) {
	s := newStory(t, onLibvirt(t))
	s.up()
	w := s.watch()

	s.Log("disks grow, and one is added, with no restart")
	before := s.runs()
	s.set(servers+".osDisk", "12GiB")
	s.set(servers+".disks.longhorn.size", "3GiB")
	s.set(servers+".disks.data", block{"size": "1GiB", "mount": "/srv/data"})
	s.up()
	s.wantUntouched(before)

	s.set(servers+".cpus", 2)
	s.set(servers+".memory", "3GiB")
	s.up()
	for _, server := range s.clients.Servers {
		reported := strings.Fields(s.ssh(server, `nproc; free -m | awk '/Mem/ { print $2 }'; df -m --output=size / /var/lib/longhorn /srv/data | tail -n +2`))
		for i, want := range []struct {
			what        string
			least, most int
		}{{"CPUs", 2, 2}, {"MiB of memory", 2800, 3072}, {"MiB on /", 11000, 12288}, {"MiB on longhorn", 2800, 3072}, {"MiB on data", 900, 1024}} {
			if got, _ := strconv.Atoi(reported[i]); got < want.least || got > want.most {
				s.Errorf("%s reports %s %s, want %d to %d", server, reported[i], want.what, want.least, want.most)
			}
		}
	}
	w.acquits()
	s.wantNoChanges(s.stack.Refresh(s.ctx))
	s.destroy()
}
