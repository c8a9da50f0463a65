//go:build lab && e2e

package tests

import (
	"encoding/base64"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

// A user loses the servers, and later the stack's state too, and gets the cluster back from one file.
func TestRestore(t *testing.T) {
	on := onProxmox(t)
	s := newStory(t, on)
	s.addWorkers(1)
	s.set(cluster+".k3s.snapshots", block{"schedule": "@every 5s", "retention": 2})
	s.up()
	w := s.watch()
	s.kubectl("create", "secret", "generic", "kept", "--from-literal", "word=marmalade")
	time.Sleep(3 * time.Second)
	s.must(w.verdict())
	scheduled, err := base64.StdEncoding.DecodeString(s.ssh(second, `cd /var/lib/rancher/k3s/server/db/snapshots
		sleep 7; base64 -w0 "$(ls -t etcd-snapshot-*[0-9] | sed -n 1p)"`))
	s.must(err)

	const passphrase = "a passphrase for the file"
	s.stack.Env["K3SVM_SNAPSHOT_PASSPHRASE"] = passphrase
	file := filepath.Join(t.TempDir(), "saved.age")
	s.cli("snapshot", file)
	content, err := os.ReadFile(file)
	if s.must(err); strings.Contains(string(content), "record-") || strings.Contains(string(content), "PRIVATE KEY") {
		t.Fatal("the file is not encrypted")
	}
	restore := func(args ...string) {
		t.Helper()
		s.cli(append([]string{"restore", "--yes"}, args...)...)
		s.connect()
		s.wantHealthy()
		w.checkRecords()
		s.must(errors.Join(w.findings...))
		s.wantText(s.kubectl("get", "secret", "kept", "--output", "go-template={{.data.word | base64decode}}"), "marmalade")
		s.wantSettled()
	}

	t.Log("on the same machines, after a lost quorum, from a scheduled snapshot")
	s.kubectl("delete", "secret", "kept")
	for _, server := range []string{second, third} {
		s.ssh(server, "systemctl stop k3s; rm -r /var/lib/rancher/k3s/server/db/etcd")
	}
	_, err = s.stack.CLI(s.ctx, "restore", "--yes", "--etcd-snapshot", s.write("cut-short", string(scheduled[:len(scheduled)/2])))
	s.wantError(err, "not a whole etcd snapshot")
	restore("--etcd-snapshot", s.write("scheduled", string(scheduled)))
	w.checkFiles()

	t.Log("with all three servers destroyed")
	for _, server := range s.clients.Servers {
		on.deleteMachine(s, server)
	}
	s.set("timeouts.join", "20s")
	_, err = s.stack.Up(s.ctx, optup.Refresh())
	s.wantError(err, "never founds a second, empty cluster", "k3svm restore")
	for _, server := range s.clients.Servers {
		s.wantText(s.ssh(server, "systemctl is-active k3s || true"), "inactive")
	}
	s.set("timeouts.join", nil)
	restore(file)
	w.checkFiles()
	s.must(errors.Join(w.findings...))
	s.wantNoSecrets(passphrase)

	t.Log("in a new stack, with the old state lost")
	s.destroy()
	s.stack = s.newStack(s.stack.Config)
	s.stack.Env["K3SVM_SNAPSHOT_PASSPHRASE"] = passphrase
	restore(file)
	s.destroy()
}

// The witness's own test: each harm that it watches for makes it fail.
func TestWitnessCanFail(t *testing.T) {
	on := onProxmox(t)
	s := newStory(t, on)
	s.up()
	s.stack.Env["K3SVM_SNAPSHOT_PASSPHRASE"] = "a passphrase"
	file := filepath.Join(t.TempDir(), "saved.age")
	s.cli("snapshot", file)

	w := s.watch()
	s.ssh(first, "echo more >>/var/lib/longhorn/witness")
	on.powerOff(s, second)
	on.powerOff(s, third)
	time.Sleep(longestAbsence)
	s.cli("restore", file, "--yes")
	s.wantError(w.verdict(), "an acknowledged write is lost", "two servers were down at once", "the cluster id has changed",
		"the file /var/lib/longhorn/witness on "+first+" has changed", "the API was away for")
}
