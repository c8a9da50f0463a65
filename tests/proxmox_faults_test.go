//go:build lab

package tests

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pulumi/pulumi/sdk/v3/go/auto/optdestroy"
	"github.com/pulumi/pulumi/sdk/v3/go/auto/optup"

	"github.com/k3svm/k3svm/internal/pki"
	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

// withSmallImage spares a scenario whose guests don't boot the copying of a real image.
func (s *story) withSmallImage() {
	path := filepath.Join(s.stack.Dir, "small.img")
	s.must(os.WriteFile(path, proxmox.Image(2<<30), 0o600))
	s.set(cluster+".image", block{"path": path})
}

func (s *story) upMachines(opts ...optup.Option) {
	s.Helper()
	_, err := s.stack.Up(s.ctx, append(opts, machinesOnly...)...)
	s.must(brief(err))
}

// Thirty VMs come up at once, and go again, while one call in ten fails.
func TestThirtyMachinesOnAFlakyHost(t *testing.T) {
	for _, image := range []string{"image", "template"} {
		t.Run(image, func(t *testing.T) {
			on := newProxmox(t, proxmox.Options{Booter: listeners(), VMs: []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian", "local-zfs")}})
			s := newStory(t, on)
			if s.withSmallImage(); image == "template" {
				s.set(cluster+".image", block{"template": "debian"})
			}
			s.set(servers+".osDisk", nil)
			s.set(servers+".firstVmId", 105)
			s.set(cluster+".workers.w", block{"count": 27, "firstAddress": "192.168.1.101", "disks": block{"longhorn": block{"size": "1GiB"}}})
			ours, _, _ := strings.Cut(on.token, "=")
			on.sim.SetFaults(proxmox.Faults{Seed: 7, LockTimeout: 0.1, DroppedBefore: 0.05, DroppedAfter: 0.05})
			s.upMachines(optup.Parallel(32))

			running := map[string]int{}
			for _, vm := range on.sim.VMs() {
				if vm.Running && vm.BootProblem == "" {
					running[vm.Name] = vm.ID
				}
			}
			// 30 OS disks, 33 data disks, and the template's two.
			vms, disks, seeds := len(on.sim.VMs()), len(on.sim.Volumes("images")), len(on.sim.Volumes("iso"))
			if len(running) != 30 || vms != 32 || disks != 65 || seeds != 30 || running[first] != 105 || running[third] != 107 {
				t.Errorf("there are %d VMs, %d disks and %d seeds; running: %v", vms, disks, seeds, running)
			}
			s.must(brief(s.stack.Destroy(s.ctx, optdestroy.Parallel(32))))
			on.sim.SetFaults(proxmox.Faults{})
			if left := on.holdings(s); len(left) > 0 {
				t.Errorf("destroy left %v", left)
			}
			sent := slices.DeleteFunc(on.sim.Requests(), func(r proxmox.Request) bool { return r.Token != ours && r.Token != "" })
			struck := slices.DeleteFunc(slices.Clone(sent), func(r proxmox.Request) bool { return reflect.ValueOf(r.Fault).IsZero() })
			if t.Logf("%d of %d calls failed; at most %d allocations at once", len(struck), len(sent), on.sim.PeakAllocations()); len(struck) < len(sent)/11 {
				t.Error("that is fewer than one in ten")
			}
		})
	}
}

// A host that refuses or doesn't answer is never taken for one whose VMs are gone.
func TestSilenceIsNotAbsence(t *testing.T) {
	on := newProxmox(t, proxmox.Options{Booter: listeners(), Nodes: []proxmox.Node{{Name: "front"}, {Name: "proxmox"}}})
	s := newStory(t, on)
	s.withSmallImage()
	s.upMachines()
	id, secret, _ := strings.Cut(on.token, "=")
	grant := func(acl ...proxmox.Grant) {
		s.must(on.sim.SetToken(proxmox.Token{ID: id, Secret: secret, ACL: append([]proxmox.Grant{{Path: "/", Privileges: documentedPrivileges(t)}}, acl...)}))
	}
	for want, fault := range map[string]func(){
		"lacks VM.Audit on /vms": func() { grant(proxmox.Grant{Path: "/vms", Privileges: []string{"VM.Console"}}) },
		"lacks VM.Audit on /vms/1": func() {
			grant(proxmox.Grant{Path: fmt.Sprint("/vms/", on.vm(s, second).VMID), Privileges: []string{"VM.Console"}})
		},
		"on /storage/local-zfs": func() {
			grant(proxmox.Grant{Path: "/storage/local-zfs", Privileges: []string{"Datastore.Audit"}}, proxmox.Grant{Path: "/vms", Privileges: []string{"VM.Audit"}})
		},
		"595": func() { s.must(on.sim.SetNodeDown("proxmox", true)) },
		"reading machine " + first + " on hypervisor proxmox": func() { s.must(on.sim.SetReachable(false)) },
	} {
		fault()
		_, err := s.stack.Refresh(s.ctx)
		s.wantError(err, want)
		grant()
		s.must(on.sim.SetNodeDown("proxmox", false))
		s.must(on.sim.SetReachable(true))
		changes, err := s.stack.Up(s.ctx, machinesOnly...)
		if s.must(brief(err)); changes["create"] > 0 {
			t.Fatalf("after %q, the state had lost something: %v", want, changes)
		}
	}
	s.destroy()
}

// A user's first previews name all that is in the way, and nothing is touched.
func TestProxmoxPreflight(t *testing.T) {
	on := newProxmox(t, proxmox.Options{
		Booter: listeners(), Nodes: []proxmox.Node{{Name: "proxmox", Memory: 8 << 30}},
		Storages: []proxmox.Storage{
			{Name: "local", Type: "dir", Content: []string{"iso", "backup"}},
			{Name: "Storage", Type: "lvm", Content: []string{"images"}, Size: 20 << 30},
		},
		VMs: []proxmox.ExistingVM{{ID: 100, Config: map[string]string{"name": second}}, {ID: 202, Config: map[string]string{"name": "printer"}}},
	})
	before := on.sim.VMs()
	s := newStory(t, on)
	s.set("hypervisors.proxmox.proxmox.fingerprint", nil)
	s.previewRefuses("is not trusted", `fingerprint: "`+on.sim.Fingerprint()+`"`)

	taken, err := listen(netip.MustParseAddr("192.168.1.49"), pki.ClientKey("another's").Signer())
	s.must(err)
	defer taken.Close()
	s.stack.Env["PROXMOX_VE_INSECURE"], s.stack.Env["SSH_AUTH_SOCK"] = "true", filepath.Join(s.stack.Dir, "old-agent")
	on.sim.Revoke("VM.PowerMgmt")
	s.set(servers+".firstVmId", 200)
	s.set("networks.lan.bridge", "vmbr7")
	s.set(cluster+".k3s.version", "v1.36.99+k3s1")
	s.set(cluster+".cilium.version", "1.20.99")
	s.upFails("lacks VM.PowerMgmt on /vms", "pveum acl modify / --roles K3svm --users 'k3svm@pve' --tokens 'k3svm@pve!pulumi'",
		"pvesm set local --content", "no storage local-zfs", "the disks need 51GiB on Storage", "need 12GiB more memory", "no bridge vmbr7",
		"guest 100 on proxmox is named "+second, "VM id 202, for "+third, "something already answers at 192.168.1.49",
		"no SSH agent listens", "v1.36.99", "version 1.20.99 of the chart")
	if !reflect.DeepEqual(on.sim.VMs(), before) || len(on.holdings(s)) > 0 {
		t.Error("the host was changed")
	}

	s.stack.Env["PROXMOX_VE_API_TOKEN"] = ""
	s.previewRefuses("PROXMOX_VE_API_TOKEN is unset or empty")
}

// A guest that takes our name or id after the preflight is refused too, and outlives our destroy.
func TestAForeignGuestIsNeverTouched(t *testing.T) {
	on := newProxmox(t, proxmox.Options{Booter: listeners()})
	s := newStory(t, on)
	s.withSmallImage()
	s.set(servers+".firstVmId", 200)
	s.upMachines()
	on.deleteMachine(s, first)
	on.deleteMachine(s, second)
	s.must(on.sim.AddVM(proxmox.ExistingVM{ID: 200, Config: map[string]string{"name": "printer", "scsi0": "Storage:8"}}))
	// A clone made by hand has our description and tags.
	twin, _ := on.sim.VM(202)
	s.must(on.sim.AddVM(proxmox.ExistingVM{ID: 300, Config: map[string]string{"name": second, "tags": "k3svm", "description": strings.ReplaceAll(twin.Config["description"], third, second)}}))
	on.vm(s, second)
	foreign := func() []proxmox.VM {
		return slices.DeleteFunc(on.sim.VMs(), func(vm proxmox.VM) bool { return vm.ID != 200 && vm.ID != 300 })
	}
	before := foreign()

	_, err := s.stack.Up(s.ctx, append(machinesOnly, optup.Refresh(), optup.ContinueOnError())...)
	s.wantError(err, "VM id 200 belongs to a guest that this stack didn't make", "a guest named "+second+" exists")
	s.must(brief(s.stack.Destroy(s.ctx)))
	if held := on.holdings(s); !reflect.DeepEqual(foreign(), before) || len(held) != 3 {
		t.Errorf("the host holds %v", held)
	}
}
