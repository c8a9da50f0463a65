//go:build lab

package tests

import (
	"fmt"
	"os"
	"testing"

	"github.com/k3svm/k3svm/tests/lab"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// A user has a stack with no cluster: a VM and a container, which a playbook sets up, and a VM that waits for its installer.
func TestGuestsWithoutACluster(t *testing.T) {
	needsLab(t)
	const template = "debian-13-standard_13.1-2_amd64.tar.zst"
	pve := newProxmox(t, proxmox.Options{Appliances: []string{template}, Storages: []proxmox.Storage{
		{Name: "local", Type: "dir", Content: []string{"iso", "vztmpl", "import"}}, {Name: "Storage", Type: "lvmthin", Content: []string{"images", "rootdir"}},
	}})
	s := newStory(t, pve)
	s.set("clusters", nil)
	s.set("guests", block{
		"app":   block{"address": "192.168.1.50", "image": block{"url": os.Getenv(lab.EnvMirror) + "/images/debian-12-lab-amd64.qcow2"}, "hostname": "shop"},
		"box":   block{"address": "192.168.1.51", "kind": "lxc", "image": block{"template": "local:vztmpl/" + template}},
		"talos": block{"address": "192.168.1.52", "mac": "52:54:00:AA:00:01", "image": block{"netboot": true}, "power": "stopped"},
	})
	s.set("ansible.playbooks", s.write("site.yml", "[{hosts: guests, become: true, gather_facts: false, tasks: [{shell: hostname >>/root/played}]}]"))
	inventory := s.write("hosts.ini", "[mine]\n")
	s.set("ansible.inventoryPath", inventory)
	s.upFails("site:ansible.inventoryPath", "this stack didn't write it")
	s.must(os.Remove(inventory))
	s.up()
	s.wantSettled()

	if played := s.ssh("app", "cat /root/played") + " " + s.ssh("box", "cat /root/played"); played != "shop box" {
		t.Errorf("the playbook wrote %q", played)
	}
	written, err := os.ReadFile(inventory)
	s.must(err)
	s.wantText(string(written), s.clients.Inventory, "[kind_vm]\napp\ntalos\n")
	s.wantText(string(s.clients.All["guests"]), `"mac": "52:54:00:aa:00:01"`)
	wantPower := func(want string) {
		var power struct{ Status string }
		s.must(pve.owner.Get(s.ctx, pve.vm(s, "talos").path("/status/current"), &power))
		s.wantText(fmt.Sprint(power), want)
	}
	wantPower("stopped")
	s.set("guests.talos.power", "running")
	s.up()
	wantPower("running")
	s.wantNoChanges(s.stack.Refresh(s.ctx))
	s.destroy()
	s.wantNoSecrets()
}
