//go:build lab

package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/tests/scenario"
)

// urn matches a resource by its type and name, as `pulumi up --target` takes it.
func urn(kind, name string) string { return "**k3svm:index:" + kind + "::" + name }

// A user with one server makes the edits that need no restart, tries those that are refused, and resizes.
func TestEditsOnOneServer(t *testing.T) {
	s := newStory(t, onProxmox(t))
	s.set(servers+".count", 1)
	s.set(cluster+".apiAddress", nil)
	s.set(servers+".disks.etcd", nil)
	s.set(servers+".taints", []string{"example.net/role=server:NoSchedule"})
	s.set(servers+".labels", block{"example.net/zone": "a", "node-role.kubernetes.io/storage": ""})
	oldKey, newKey := pki.ClientKey("old").Public()+` it's "$HOME" {{ x }}`, pki.ClientKey("new").Public()
	s.set("ssh.authorizedKeys", []string{oldKey})
	s.set("protect", true)
	s.up()
	s.wantHealthy()
	s.wantText(s.ssh(first, "cat ~k3s/.ssh/authorized_keys"), oldKey)
	before := s.runs()

	t.Log("live edits")
	s.kubectl("label", "node", first, "by=hand")
	s.ssh(first, "echo '"+pki.ClientKey("by hand").Public()+"' >>~k3s/.ssh/authorized_keys")
	s.must(os.WriteFile(filepath.Join(s.stack.Dir, "new.pub"), []byte(newKey+"\r\n"), 0o600))
	s.set("ssh.authorizedKeys", filepath.Join(s.stack.Dir, "new.pub"))
	s.set(servers+".labels", block{"example.net/rack": "7"})
	s.set(servers+".taints", nil)
	s.set(servers+".disks.data", block{"size": "1GiB", "mount": "/srv/data"})
	s.set(cluster+".loadBalancerRange", nil)
	s.set(cluster+".cilium.values", block{"debug": block{"enabled": true}})
	s.up()
	node := s.nodes()[first]
	if _, kept := node.Labels["example.net/zone"]; kept || node.Labels["example.net/rack"] != "7" || node.Labels["by"] != "hand" || len(node.Spec.Taints) > 0 {
		t.Fatalf("the node has the labels %v and the taints %v", node.Labels, node.Spec.Taints)
	}
	keys := s.ssh(first, "cat ~k3s/.ssh/authorized_keys; mountpoint /srv/data")
	if s.wantText(keys, newKey, pki.ClientKey("by hand").Public()); strings.Contains(keys, oldKey) {
		t.Fatal("the old key is still there")
	}
	if pools := s.kubectl("get", "ciliumloadbalancerippools", "--output", "name"); pools != "" {
		t.Fatalf("the pool is still there: %s", pools)
	}

	t.Log("refusals")
	s.checkRefusals()
	s.wantError(s.stack.Destroy(s.ctx), "site:protect is true")
	s.wantSettled()
	s.wantUntouched(before)

	t.Log("one restart for several edits, with etcd's data moving to a new disk")
	s.kubectl("create", "configmap", "before-the-move")
	s.set(servers+".memory", "6GiB")
	s.set(servers+".disks.etcd", block{"size": "2GiB"})
	s.set(servers+".disks.data", nil)
	s.set("allowDelete", "k3s-dev.servers.data")
	s.set(cluster+".apiAddress", "192.168.1.49")
	s.set(cluster+".k3s.config", block{"kubelet-arg": []string{"max-pods=99"}})
	s.set("networks.lan.dns", []string{"192.168.1.19"})
	printed := s.printedBy(func() { _, err := s.stack.Preview(s.ctx); s.must(brief(err)) })
	s.wantText(printed, first+": stops and starts the machine", "memory changes from 4GiB to 6GiB", "disk data is removed")
	s.up()
	s.wantHealthy()
	s.wantText(s.kubectl("get", "configmap", "before-the-move", "--output", "name"), "before-the-move")
	s.wantText(s.ssh(first, "mountpoint /var/lib/rancher/k3s/server/db; resolvectl dns; grep -c x-k3svm /etc/fstab"), "is a mountpoint", "192.168.1.19", "\n2")
	if pods := s.nodes()[first].Status.Capacity["pods"]; pods.String() != "99" {
		t.Fatalf("the node takes %s pods", &pods)
	}
	if p := s.target.(*proxmoxTarget); p.sim != nil {
		if vm, _ := p.sim.VM(p.vm(s, first).VMID); vm.Boots != 2 || vm.Config["memory"] != "6144" || len(vm.Pending) > 0 {
			t.Fatalf("the VM booted %d times, has %s MiB, and %v is pending", vm.Boots, vm.Config["memory"], vm.Pending)
		}
	}

	t.Log("etcd's data moves back")
	s.set(servers+".disks.etcd", nil)
	s.set("allowDelete", "etcd")
	s.up()
	s.wantText(s.kubectl("get", "configmap", "before-the-move", "--output", "name"), "before-the-move")
	s.wantText(s.ssh(first, "mountpoint /var/lib/rancher/k3s/server/db || true"), "is not a mountpoint")
	s.wantSettled()

	t.Log("a protected cluster that is down can still be given up")
	s.target.powerOff(s, first)
	s.set("protect", false)
	_, err := s.stack.Up(s.ctx, optup.Target([]string{urn("Plan", "*")}))
	s.must(brief(err))
	s.destroy()
	s.wantNoSecrets()
}

func (s *story) checkRefusals() {
	s.Helper()
	try := func(edits block, run func()) {
		s.Helper()
		saved := s.stack.Config
		s.stack.Config = saved.Clone()
		for path, value := range edits {
			s.set(path, value)
		}
		run()
		s.stack.Config = saved
	}
	unsafe := block{servers + ".firstAddress": "192.168.1.44", servers + ".osDisk": "10GiB", servers + ".disks.longhorn": nil, cluster + ".k3s.podCidr": "10.50.0.0/16"}
	try(unsafe, func() {
		reasons := []string{"servers.firstAddress: this changes from 192.168.1.41 to 192.168.1.44", "a disk can't shrink", "add k3s-dev.servers.longhorn to site:allowDelete", "k3s.podCidr"}
		s.previewRefuses(reasons...)
		s.upFails(reasons...)
		_, err := s.stack.Up(s.ctx, optup.Target([]string{urn("Machine", first)}))
		s.wantError(err, "a disk can't shrink")
	})
	try(block{"clusters": block{}}, func() { s.previewRefuses("add k3s-dev to site:allowDelete") })
	if !scenario.IsReal() {
		s.must(os.CopyFS(filepath.Join(s.stack.Dir, "k3s", "v1.35.0+k3s1"), os.DirFS(filepath.Join(os.Getenv("K3SVM_LAB"), "mirror", "k3s", "v1.36.5+k3s1"))))
		try(block{cluster + ".k3s.version": "v1.35.0+k3s1", cluster + ".k3s.mirror": filepath.Join(s.stack.Dir, "k3s")}, func() { s.previewRefuses("can't be downgraded") })
		_, err := scenario.Run(s.ctx, "helm", "package", filepath.Join("standins", "cilium"), "--version", "1.22.0", "--destination", s.stack.Dir)
		s.must(err)
		try(block{cluster + ".cilium.version": "1.22.0", cluster + ".cilium.mirror": filepath.Join(s.stack.Dir, "cilium-1.22.0.tgz"), cluster + ".cilium.gatewayApi.version": "v1.6.1"},
			func() { s.previewRefuses("v1.22.0 skips a minor release after the running v1.20.0") })
	}
	for resource, reason := range map[string]string{
		urn("Machine", first): "it is the only server", urn("Disk", first+".longhorn"): "can't be replaced", urn("Identity", "k3s-dev"): "can't be replaced",
	} {
		_, err := s.stack.Up(s.ctx, optup.Replace([]string{resource}))
		s.wantError(err, reason)
	}
	// The engine drops the bootstrap from the state before it learns that a replacement is refused.
	s.up()
}
