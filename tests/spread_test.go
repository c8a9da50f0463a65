//go:build lab && e2e

package tests

import (
	"encoding/json"
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// A user spreads servers and two worker pools over three hosts: two of one Proxmox cluster on 8.4, and a separate one.
func TestThreeHosts(t *testing.T) {
	bridges := []proxmox.Bridge{{Name: "vmbr0", VLANAware: true}, {Name: "vmbr1", VLANAware: true, MTU: 9000}}
	pair := newProxmox(t, proxmox.Options{
		Version: proxmox.V8, Pools: []string{"k8s"},
		Nodes: []proxmox.Node{{Name: "proxmox", Bridges: bridges}, {Name: "pve2", Bridges: bridges}},
		VMs:   []proxmox.ExistingVM{{ID: 100, Config: map[string]string{"name": "someone-elses", "scsi0": "Storage:8"}}},
	})
	apart := newProxmox(t, proxmox.Options{Nodes: []proxmox.Node{{Name: "pve3", Bridges: bridges}}, Booter: pair.guests})
	s := newStory(t, pair)
	s.must(pair.guests.Connect(s.ctx, "vmbr0", 27, netip.MustParsePrefix("10.27.27.1/24")))
	s.stack.Env["PVE3_TOKEN"] = apart.token
	caFile := filepath.Join(s.stack.Dir, "ca.pem")
	s.must(os.WriteFile(caFile, pair.sim.CertificatePEM(), 0o600))
	s.set("hypervisors", block{
		"one":   block{"proxmox": block{"node": "proxmox", "caFile": caFile, "pool": "k8s"}, "storage": "Storage"},
		"two":   block{"proxmox": block{"node": "pve2", "caFile": caFile}, "storage": "Storage"},
		"three": block{"proxmox": block{"node": "pve3", "insecure": true, "endpoint": apart.sim.URL(), "token": block{"env": "PVE3_TOKEN"}}, "storage": "local-zfs"},
	})
	s.set("networks", block{
		"lan":     block{"cidr": "10.27.27.0/24", "bridge": "vmbr0", "vlan": 27, "gateway": "10.27.27.1"},
		"storage": block{"cidr": "10.20.0.0/24", "bridge": "vmbr1", "vlan": 20, "mtu": 9000},
	})
	s.set(cluster+".network", "lan")
	s.set(cluster+".apiAddress", "10.27.27.40")
	s.set(cluster+".loadBalancerRange", "10.27.27.200-10.27.27.230")
	s.set(servers+".firstAddress", "10.27.27.30")
	s.set(servers+".firstVmId", 101)
	s.set(servers+".taints", "CriticalAddonsOnly=true:NoExecute")
	s.set(cluster+".workers", block{
		"w": block{
			"hypervisors": []string{"one", "three", "two"}, "count": 3, "firstAddress": "10.27.27.41", "memory": "2GiB",
			"extraNetworks": block{"storage": block{"firstAddress": "10.20.0.41"}}, "nodes": block{"k3s-dev-w-2": block{"absent": true}},
		},
		"batch": block{
			"hypervisor": "three", "count": 1, "firstAddress": "10.27.27.60", "cpus": 2, "onBoot": false, "tags": []string{"Night"}, "description": "50% \"off\"\n& more",
			"hardware": block{"sockets": 2, "maxCpus": 8, "cpuType": "x86-64-v3", "balloon": "2GiB", "agent": false, "firmware": "uefi", "machine": "pc"},
			"labels":   block{"example.net/workload": "batch"}, "taints": "example.net/workload=batch:NoSchedule",
		},
	})
	s.set(servers+".hypervisors", []string{"one", "two"})
	s.wantText(s.printedBy(func() { _, err := s.stack.Preview(s.ctx); s.must(brief(err)) }), "one runs 2 of the 3 servers, so its loss would cost etcd its quorum")
	s.set(servers+".hypervisors", []string{"one", "two", "three"})
	s.up()

	s.wantHealthy()
	printed, err := s.clients.Ping(s.ctx, "inventory.ini")
	if s.must(err); strings.Count(printed, "SUCCESS") != 6 {
		t.Errorf("Ansible says:\n%s", printed)
	}
	s.wantText(s.ssh("k3s-dev-w-1", "ip -oneline link | grep -o 'mtu 9000'; timeout 5 bash -c 'head -c 3 </dev/tcp/10.20.0.43/22'"), "mtu 9000", "SSH")
	s.wantText(fmt.Sprint(s.nodes()["k3s-dev-batch-1"].Spec.Taints), "example.net/workload batch NoSchedule")
	s.wantPlaces("k3s-dev-1 proxmox 101", "k3s-dev-2 pve2 102", "k3s-dev-3 pve3 103")
	batch, _ := apart.sim.VM(apart.vm(s, "k3s-dev-batch-1").VMID)
	s.wantText(fmt.Sprint(batch.Config), "balloon:2048", "bios:ovmf", "cores:4", "sockets:2", "vcpus:2", "cpu:x86-64-v3", "machine:pc ", "onboot:0", "efidisk0:local-zfs:", "night", "50% \"off\"\n& more")
	if vm, _ := pair.sim.VM(101); vm.Pool != "k8s" {
		t.Errorf("the VM is in the pool %q", vm.Pool)
	}
	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	t.Log("Proxmox migrates a worker")
	before, id := s.runs("k3s-dev-w-1"), pair.vm(s, "k3s-dev-w-1").VMID
	s.must(pair.sim.Migrate(id, "pve2"))
	s.set(cluster+".workers.w.tags", "moved")
	s.up(optup.Refresh())
	s.wantPlaces(fmt.Sprint("k3s-dev-w-1 pve2 ", id))
	s.wantUntouched(before)

	s.destroy()
	if left := apart.holdings(s); len(left) > 0 {
		t.Errorf("destroy left %v", left)
	}
	s.wantNoSecrets(strings.Split(pair.token, "=")[1], strings.Split(apart.token, "=")[1])
}

func (s *story) wantPlaces(places ...string) {
	s.Helper()
	var vms map[string]struct {
		Node string `json:"node_name"`
		VMID int    `json:"vm_id"`
	}
	s.must(json.Unmarshal(s.clients.All["proxmox_target_vms"], &vms))
	for _, want := range places {
		name := strings.Fields(want)[0]
		if got := fmt.Sprint(name, " ", vms[name].Node, " ", vms[name].VMID); got != want {
			s.Errorf("got %s, want %s", got, want)
		}
	}
}

// A user builds two clusters from a template that has its own cloud-init drive: one of full clones, one of linked.
func TestTemplate(t *testing.T) {
	on := newProxmox(t, proxmox.Options{VMs: []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian13-template", "local-zfs")}})
	s := newStory(t, on)
	s.set(cluster+".image", block{"template": "debian13-template"})
	s.set(servers+".count", 1)
	s.previewRefuses("servers.osDisk: 16GiB is less than the 32GiB of template 9000")
	s.set(servers+".osDisk", nil)
	s.set("defaultCluster", "k3s-dev")
	s.set("clusters.green", block{
		"k3s": block{"version": "v1.36.5+k3s1"}, "cilium": block{"version": "1.20.0"}, "image": block{"template": 9000, "fullClone": false},
		"apiAddress": "192.168.1.39", "servers": block{"addresses": "192.168.1.31", "osDisk": "40GiB"},
	})
	s.stack.Config.UseMirror()
	s.up()
	s.wantHealthy()
	for name, want := range map[string][]string{first: {"scsi0:Storage:vm-", "size=32G"}, "green-cp-1": {"scsi0:local-zfs:base-9000", "size=40G"}} {
		vm, _ := on.sim.VM(on.vm(s, name).VMID)
		if s.wantText(fmt.Sprint(vm.Config), want...); strings.Contains(fmt.Sprint(vm.Config), "cloudinit") || vm.Config["ciuser"] != "" {
			t.Errorf("%s keeps its template's cloud-init: %v", name, vm.Config)
		}
	}
	var clusters map[string]struct {
		Command string `json:"kubeconfig_command"`
	}
	s.must(json.Unmarshal(s.clients.All["clusters"], &clusters))
	printed, err := s.stack.Run(s.ctx, "sh", "-c", clusters["green"].Command+" && kubectl --kubeconfig green.kubeconfig get nodes")
	s.must(err)
	s.wantText(printed, "green-cp-1   Ready")
	s.wantSettled()
	s.wantNoChanges(s.stack.Refresh(s.ctx))

	t.Log("one cluster goes, and the other doesn't notice")
	before := s.runs()
	s.set("clusters.green", nil)
	s.set("allowDelete", "green")
	s.up()
	s.wantUntouched(before)
	s.destroy()
}
