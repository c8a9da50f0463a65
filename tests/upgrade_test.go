//go:build lab && e2e

package tests

import (
	"strings"
	"testing"
)

const workers = cluster + ".workers.w"

func (s *story) addWorkers(count int) {
	s.set(workers, block{"count": count, "firstAddress": "192.168.1.71", "memory": "2GiB", "osDisk": "8GiB"})
}

// A user upgrades k3s. A first try with a bad setting fails on one server and is taken back.
func TestUpgrade(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.addWorkers(1)
	s.up()
	w := s.watch()

	t.Log("a failed roll, and its revert")
	before := s.runs(second, third, "k3s-dev-w-1")
	s.set(cluster+".k3s.version", "v1.37.1+k3s1")
	s.set(cluster+".k3s.config", block{"etcd-snapshot-compress": "perhaps"})
	s.upFails("k3s on "+first+" keeps failing", "journalctl -u k3s", "etcd-snapshot-compress")
	s.set(cluster+".k3s.version", "v1.36.5+k3s1")
	s.set(cluster+".k3s.config", nil)
	s.up()
	s.wantHealthy()
	s.wantUntouched(before)

	t.Log("the upgrade")
	s.set(cluster+".k3s.version", "v1.37.1+k3s1")
	printed := s.printedBy(func() { s.up() })
	if last, worker := strings.LastIndex(printed, "activating k3s v1.37.1+k3s1 on "+third), strings.Index(printed, "draining k3s-dev-w-1"); last < 0 || worker < last {
		t.Error("the worker didn't go after the servers")
	}
	for name, node := range s.nodes() {
		if node.Status.NodeInfo.KubeletVersion != "v1.37.1+k3s1" {
			t.Errorf("%s runs %s", name, node.Status.NodeInfo.KubeletVersion)
		}
	}
	s.wantText(s.ssh(first, "ls /var/lib/rancher/k3s/server/db/snapshots"), "before-v1.37.1-k3s1")
	w.acquits()

	s.set(cluster+".k3s.version", "v1.36.5+k3s1")
	s.previewRefuses("v1.36.5+k3s1 is older than the running v1.37.1+k3s1")
}
