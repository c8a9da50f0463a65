//go:build lab && e2e

package tests

import (
	"errors"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"
)

// A user's machines are stopped, changed and deleted by hand, and `pulumi up --refresh` mends each.
func TestHeal(t *testing.T) {
	on := onProxmox(t).(*proxmoxTarget)
	s := newStory(t, on)
	s.up()
	w := s.watch()

	t.Log("the first server is deleted, and the others are to be resized in the same run")
	on.deleteMachine(s, first)
	s.set(servers+".memory", "5GiB")
	s.up(optup.Refresh())
	s.wantHealthy()

	t.Log("one is stopped, and another's hardware is changed")
	before := s.runs(first, third)
	on.powerOff(s, second)
	s.must(on.owner.Put(s.ctx, on.vm(s, third).path("/config"), block{"cores": 1, "onboot": 0}, nil))
	s.up(optup.Refresh())
	s.wantHealthy()
	s.wantUntouched(before)
	var config struct{ Cores, OnBoot int }
	s.must(on.owner.Get(s.ctx, on.vm(s, third).path("/config"), &config))
	if config.Cores != 2 || config.OnBoot != 1 {
		t.Fatalf("the config is %+v", config)
	}
	w.acquits()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	t.Log("a power cut")
	for _, server := range s.clients.Servers {
		on.powerOff(s, server)
	}
	s.up(optup.Refresh())
	s.wantHealthy()
	w.checkRecords()
	s.must(errors.Join(w.findings...))
	s.destroy()
}

// A user resizes while one server is broken in a way that a restart doesn't mend.
func TestResizeWithADeadServer(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.set("timeouts.join", "1m")
	s.up()
	w := s.watch()
	before := s.runs(first, second)
	s.ssh(third, `mkdir -p /etc/systemd/system/k3s.service.d; printf '[Service]\nExecStartPre=/bin/false\nRestartSec=1\n' >/etc/systemd/system/k3s.service.d/broken.conf
		systemctl daemon-reload; systemctl restart --no-block k3s`)

	s.set(servers+".memory", "5GiB")
	s.upFails("the restart of "+first+" is put off", "etcd would lose its quorum", "k3s on "+third+" keeps failing")
	_, err := s.stack.Up(s.ctx, optup.Target([]string{urn("Node", second), urn("Plan", "site")}))
	s.must(brief(err))
	_, err = s.stack.CLI(s.ctx, "replace", first, "--yes")
	if s.wantError(err); !strings.Contains(s.stack.Log.String(), first+" stays in the cluster: etcd would lose its quorum") {
		t.Fatal("replacing a healthy server was not refused for the quorum's sake")
	}
	s.wantUntouched(before)

	t.Log("rebuilding the broken one lets the rest follow")
	s.cli("replace", third, "--yes")
	s.connect()
	for node, run := range s.runs(first, second) {
		if run.boot == before[node].boot {
			t.Errorf("%s never got its restart", node)
		}
	}
	w.acquits()
}
