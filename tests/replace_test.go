//go:build lab && e2e

package tests

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/scenario"
)

// A user rolls the cluster onto a new image, reboots it, and tries Pulumi's --replace on too much at once.
func TestReplace(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.up()
	w := s.watch()
	mark := func() {
		for _, node := range s.clients.NodeNames {
			s.ssh(node, "touch /root/old-system")
		}
	}
	countOld := func() (old int) {
		for _, node := range s.clients.NodeNames {
			old += len(s.ssh(node, "ls /root | grep -c old-system | tr -d 0 || true"))
		}
		return old
	}
	mark()

	t.Log("a new image alone touches nothing")
	before := s.runs()
	s.set(cluster+".image", s.newImage())
	s.up()
	s.wantUntouched(before)
	s.cli("replace", "--all", "--yes")
	if old := countOld(); old != 0 {
		t.Fatalf("%d nodes have their old system", old)
	}
	s.wantHealthy()

	t.Log("k3svm restart --all")
	mark()
	before = s.runs()
	s.cli("restart", "--all", "--yes")
	for node, run := range s.runs() {
		if run.boot == before[node].boot {
			t.Errorf("%s was not rebooted", node)
		}
	}
	s.wantHealthy()

	t.Log("--replace on the control plane")
	before = s.runs()
	_, err := s.stack.Up(s.ctx, optup.Replace([]string{urn("ControlPlane", "k3s-dev")}))
	s.wantError(err, "its control plane can't be replaced")
	s.wantSettled()
	s.wantUntouched(before)

	t.Log("--replace on all three servers' machines")
	_, err = s.stack.Up(s.ctx, optup.Replace([]string{urn("Machine", "*")}))
	s.wantError(err, "they are rebuilt one at a time")
	s.up()
	if old := countOld(); old < 2 {
		t.Fatalf("only %d nodes have their old system", old)
	}
	w.acquits()
	s.destroy()
}

// newImage is the lab's image with other bytes, as a local file.
func (s *story) newImage() block {
	s.Helper()
	if scenario.IsReal() {
		return block{"url": "https://cloud-images.ubuntu.com/noble/current/noble-server-cloudimg-amd64.img"}
	}
	image, err := os.ReadFile(filepath.Join(os.Getenv(lab.EnvDir), "mirror", "images", "debian-12-lab-amd64.qcow2"))
	s.must(err)
	path := filepath.Join(s.stack.Dir, "new.img")
	s.must(os.WriteFile(path, append(image, make([]byte, 512)...), 0o600))
	return block{"path": path}
}
