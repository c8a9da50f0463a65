package proxmox

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/k3svm/k3svm/internal/hypervisor"
	"github.com/k3svm/k3svm/internal/plan"
	sim "github.com/k3svm/k3svm/tests/standins/proxmox"
)

// hostKeys is a booter that notes the fingerprint that each container would answer with, by hostname.
func hostKeys(into *sync.Map) sim.Light {
	return func(m sim.Machine) (io.Closer, error) {
		key, err := ssh.ParsePrivateKey([]byte(m.Container.HostKeys["ssh_host_ed25519_key"]))
		if err == nil {
			into.Store(m.Name, ssh.FingerprintSHA256(key.PublicKey()))
		}
		return nil, err
	}
}

func (h *host) wantPin(keys *sync.Map, m hypervisor.Machine) {
	h.Helper()
	status := h.status(m)
	if want, _ := keys.Load(m.Hostname()); !status.FirstBoot || !status.Running || status.FirstHostKey != want {
		h.Fatalf("%s is %+v, want a first boot with key %v", m.Name, status, want)
	}
}

func TestAContainerIsMadeChangedAndDeleted(t *testing.T) {
	for _, version := range []sim.Version{sim.V8, sim.V9} {
		t.Run(string(version), func(t *testing.T) {
			var keys sync.Map
			h := newHost(t, sim.Options{Version: version, Booter: hostKeys(&keys)})
			m := container("dns1", 3)
			m.OwnHostname, m.Container.NICName, m.NICs = "ns1", "lan", append(m.NICs, mediaNIC)
			h.wantProblems(m)
			id := h.ensure(m).Placement.VMID
			h.wantConfig(id, params{
				"hostname": "ns1", "cores": "1", "memory": "1024", "swap": "0", "unprivileged": "1", "features": "nesting=1", "onboot": "1", "tags": "dns;k3svm",
				"nameserver": "192.168.0.3 192.168.0.1", "searchdomain": "home.example.net", "rootfs": "local-lvm:vm-100-disk-0,size=8G",
				"net0": "name=lan,bridge=vmbr0,gw=192.168.0.1,hwaddr=06:6B:C0:A8:00:03,ip=192.168.0.3/24,type=veth",
				"net1": "name=eth1,bridge=vmbr0,hwaddr=06:6B:C0:A8:1E:1E,ip=192.168.30.30/24,mtu=1400,tag=30,type=veth",
			})
			if made, _ := h.sim.VM(id); made.Pool != "site" {
				t.Errorf("its pool is %q", made.Pool)
			}
			h.newRun()
			h.must(h.Start(h.ctx, m.Name))
			h.wantPin(&keys, m)
			h.must(h.EjectSeed(h.ctx, m.Name))

			m.Hardware, m.Container.Swap, m.OSDisk.Size = plan.Hardware{CPUs: 2, Memory: 2 * plan.GiB}, plan.GiB, 10*plan.GiB
			h.wantDrift(m, "cores", "memory", "swap")
			if status := h.ensure(m); status.Pending || status.FirstBoot || status.FirstHostKey != "" {
				t.Errorf("after live changes it is %+v", status)
			}

			h.must(h.sim.SetOption(id, "features", "keyctl=1,nesting=1"))
			h.wantDrift(m)
			m.Container.Nesting = false
			if !h.ensure(m).Pending {
				t.Error("nesting changed in a running container")
			}
			h.must(h.Shutdown(h.ctx, m.Name, false))
			h.must(h.Start(h.ctx, m.Name))
			h.wantConfig(id, params{"features": "keyctl=1"})

			m.Container.Privileged = true
			h.wantError(h.EnsureMachine(h.ctx, m), "was settled when it was made")
			h.must(h.DeleteMachine(h.ctx, m))
			h.must(h.DeleteMachine(h.ctx, m))
			h.wantVolumes(0)
		})
	}
}

func TestTheHostKeyOutlivesACrash(t *testing.T) {
	var keys sync.Map
	h := newHost(t, sim.Options{Booter: hostKeys(&keys), Timing: sim.Timing{Task: 100 * time.Millisecond}})
	m := container("dns1", 3)
	// The id had another container before, whose task is still listed.
	h.ensure(m)
	h.must(h.DeleteMachine(h.ctx, m))

	h.must(h.sim.AddFile("", applianceID, sim.Archive()))
	body := h.options(m, mark{owner: h.owner, machine: m.Name, id: 100})
	body["vmid"], body["ostemplate"], body[rootSlot] = "100", applianceID, newDisk(m.OSDisk)
	var task string
	h.must(h.client.Post(h.ctx, "/nodes/pve/lxc", body, &task))
	h.newRun()
	h.ensure(m)
	h.must(h.Start(h.ctx, m.Name))
	h.wantPin(&keys, m)
	h.wantVolumes(1, "rootdir")
}

func TestOnlyATemplateThatWeStoredGoesWithItsLastUser(t *testing.T) {
	for name, test := range map[string]struct {
		prepare func(*host) plan.Image
		left    int
	}{
		"offered": {func(*host) plan.Image { return plan.Image{Template: applianceID} }, 0},
		"archive": {func(h *host) plan.Image { return plan.Image{Source: h.file("own.tar.zst", sim.Archive())} }, 0},
		"theirs": {func(h *host) plan.Image {
			h.must(h.sim.AddFile("", applianceID, sim.Archive()))
			return plan.Image{Template: applianceID}
		}, 1},
	} {
		t.Run(name, func(t *testing.T) {
			h := newHost(t, sim.Options{})
			a, b, image := container("a", 3), container("b", 4), test.prepare(h)
			a.Image, b.Image = image, image
			h.wantProblems(a)
			h.ensure(a)
			h.newRun()
			h.ensure(b)
			h.newRun()
			h.must(h.DeleteMachine(h.ctx, a))
			h.wantVolumes(1, "vztmpl")
			h.newRun()
			h.must(h.DeleteMachine(h.ctx, b))
			h.wantVolumes(test.left)
		})
	}
}

func TestAFailedContainerLeavesNoTemplate(t *testing.T) {
	h := newHost(t, sim.Options{})
	m := container("dns1", 3)
	m.OSDisk.Storage = "local"
	h.wantError(h.EnsureMachine(h.ctx, m), "does not support container directories")
	h.wantVolumes(0)
}

func TestOthersGuestsAreNeverTouched(t *testing.T) {
	h := newHost(t, sim.Options{VMs: []sim.ExistingVM{
		{ID: 100, Container: true, Running: true, Config: params{"hostname": "dns1", "tags": "k3svm", "rootfs": "local-lvm:4"}},
		{ID: 101, Config: params{"name": "web"}},
	}})
	twin, vm, onID := container("dns1", 3), guest("talos", 5, plan.Image{Netboot: true}), container("other", 4)
	h.wantProblems(twin, "guest 100 on pve is named dns1", "Choose another name")
	h.wantError(h.EnsureMachine(h.ctx, twin), "this stack didn't make it")
	h.wantError(h.Shutdown(h.ctx, twin.Name, true), "is gone")
	twin.Name, twin.OwnHostname = "site", "web"
	h.wantProblems(twin, "guest 101 on pve is named web")

	vm.VMID, onID.VMID = 100, 101
	for _, m := range []hypervisor.Machine{vm, onID} {
		h.wantProblems(m, m.Name+".vmId", "belongs to another guest")
		h.wantError(h.EnsureMachine(h.ctx, m), "belongs to a guest that this stack didn't make")
		h.must(h.DeleteMachine(h.ctx, m))
	}
	for _, request := range h.sim.Requests() {
		if request.Method != http.MethodGet {
			t.Errorf("sent %s %s", request.Method, request.Path)
		}
	}
}

func TestPreflightOfContainers(t *testing.T) {
	h := newHost(t, sim.Options{})
	m := container("dns1", 3)
	m.Image.Template, m.OSDisk.Storage = strings.Replace(applianceID, "13.1-2", "13.0-1", 1), "local"
	h.wantProblems(m, "doesn't offer it for download", "It offers "+applianceID, "storage local doesn't take the content type rootdir")
	m = container("dns1", 3)
	m.Image.Template = "local-lvm:vztmpl/" + appliance
	h.wantProblems(m, "doesn't take the content type vztmpl")
	m.Image = plan.Image{Source: "debian.qcow2"}
	h.wantProblems(m, "must end in .tar.gz")

	m = container("dns1", 3)
	m.Container.Privileged = true
	h.wantProblems(m, "dns1.nesting", "lacks Sys.Modify on /", "pveum acl modify / --roles K3svmPrivileged --users 'k3svm@pve' --tokens 'k3svm@pve!test'")
	m.Container.Nesting = false
	h.must(h.sim.SetToken(token("Sys.Modify")))
	for _, h := range []*host{h, newHost(t, sim.Options{Version: sim.V8})} {
		h.wantProblems(m)
		h.wantConfig(h.ensure(m).Placement.VMID, params{"hostname": "dns1", "unprivileged": ""})
	}
}

func TestGuestsGetPastLocksAndLostAnswers(t *testing.T) {
	for seed := range uint64(3) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			var keys sync.Map
			h := newHost(t, sim.Options{Booter: hostKeys(&keys), Timing: sim.Timing{Task: 20 * time.Millisecond}})
			iso := plan.Image{ISO: h.file("talos.iso", sim.InstallerISO("talos"))}
			machines := []hypervisor.Machine{container("a", 3), container("b", 4), container("c", 5), guest("d", 6, iso), guest("e", 7, iso)}
			each := func(work func(hypervisor.Machine) error) {
				var group sync.WaitGroup
				for _, m := range machines {
					group.Go(func() {
						if err := work(m); err != nil {
							t.Error(err)
						}
					})
				}
				group.Wait()
			}
			h.sim.SetFaults(sim.Faults{Seed: seed, LockTimeout: 0.15, DroppedBefore: 0.05, DroppedAfter: 0.15, Only: func(r sim.Request) bool { return r.Method != http.MethodGet }})
			each(func(m hypervisor.Machine) error { return h.EnsureMachine(h.ctx, m) })
			each(func(m hypervisor.Machine) error { return h.Start(h.ctx, m.Name) })
			for _, m := range machines[:3] {
				h.wantPin(&keys, m)
			}
			h.wantVolumes(len(machines), "rootdir", "images")
			each(func(m hypervisor.Machine) error {
				m.OSDisk.Size += plan.GiB
				return h.EnsureMachine(h.ctx, m)
			})
			h.newRun()
			each(func(m hypervisor.Machine) error { return h.DeleteMachine(h.ctx, m) })
			h.wantVolumes(0)
		})
	}
}
