package proxmox

import (
	"os"
	"strings"
	"testing"

	"github.com/k3svm/k3svm/internal/plan"
	sim "github.com/k3svm/k3svm/tests/standins/proxmox"
)

func TestAnInstallersISOChangesAndItsDiskStays(t *testing.T) {
	h := newHost(t, sim.Options{})
	image := plan.Image{ISO: h.file("talos.iso", sim.InstallerISO("one"))}
	a, b := guest("a", 3, image), guest("b", 4, image)
	a.Hardware.UEFI, a.NICs[0].FixedMAC = true, "52:54:00:aa:bb:cc"
	h.wantProblems(a)
	if status := h.ensure(a); status.FirstBoot || status.Running {
		t.Errorf("it is %+v", status)
	}
	h.ensure(b)
	h.wantVolumes(1, "iso")
	disk := params{osSlot: "local-lvm:vm-100-disk-0,discard=on,iothread=1,size=8G", "efidisk0": "local-lvm:vm-100-disk-1,efitype=4m,pre-enrolled-keys=0,size=4M"}
	h.wantConfig(100, disk)
	h.wantConfig(100, params{"boot": "order=scsi0;ide2", "net0": "virtio=52:54:00:AA:BB:CC,bridge=vmbr0", "serial0": "socket", "vga": "", seedSlot: ""})
	h.must(h.Start(h.ctx, a.Name))
	if started, _ := h.sim.VM(100); started.BootProblem != "" {
		t.Error(started.BootProblem)
	}

	h.must(os.Remove(image.ISO))
	h.newRun()
	h.ensure(a)

	a.Image.ISO = h.file("talos.iso", sim.InstallerISO("two"))
	h.wantDrift(a, isoSlot)
	if h.ensure(a).Pending {
		t.Error("a new ISO waits for a restart")
	}
	h.wantVolumes(2, "iso")
	h.must(h.DeleteMachine(h.ctx, b))
	h.wantVolumes(1, "iso")

	a.Image = plan.Image{Netboot: true}
	if !h.ensure(a).Pending {
		t.Error("the boot order changed in a running VM")
	}
	h.wantVolumes(0, "iso")
	h.must(h.Shutdown(h.ctx, a.Name, false))
	h.wantConfig(100, params{"boot": "order=scsi0;ide2;net0", isoSlot: emptyDrive})
	h.wantConfig(100, disk)
}

func TestAStoredISOIsUsedAndLeft(t *testing.T) {
	h := newHost(t, sim.Options{})
	m := guest("a", 3, plan.Image{StoredISO: "local:iso/theirs.iso"})
	h.wantProblems(m, "pve has no local:iso/theirs.iso")
	h.must(h.sim.AddFile("", m.Image.StoredISO, sim.InstallerISO("theirs")))
	h.wantProblems(m)
	h.ensure(m)
	if made, _ := h.sim.VM(100); !strings.HasPrefix(made.Config[isoSlot], "local:iso/theirs.iso,media=cdrom") {
		t.Errorf("its drive is %q", made.Config[isoSlot])
	}
	h.must(h.DeleteMachine(h.ctx, m))
	h.wantVolumes(1)
}

func TestAGuestClonedWithItsOwnHardware(t *testing.T) {
	h := newHost(t, sim.Options{
		Storages: []sim.Storage{{Name: "local", Type: "dir", Content: []string{"iso"}}, {Name: "tank", Type: "zfspool", Content: []string{"images"}}},
		VMs:      []sim.ExistingVM{sim.CloudTemplate(9000, "debian13-template", "tank")},
	})
	m := guest("media", 30, plan.Image{Template: "debian13-template"})
	m.VMID, m.OnBoot, m.NICs, m.OSDisk = 300, false, append(m.NICs, mediaNIC), plan.OSDisk{Size: 32 * plan.GiB, Storage: "tank"}
	m.Hardware = plan.Hardware{CPUs: 4, MaxCPUs: 4, Sockets: 2, Memory: 8 * plan.GiB, Balloon: 2 * plan.GiB, CPUType: "x86-64-v3", Agent: true, UEFI: true, Machine: "q35"}
	h.wantProblems(m)
	h.must(h.PutSeed(h.ctx, m.Seed(), []byte("seed")))
	if !h.ensure(m).FirstBoot {
		t.Error("it has no first boot")
	}
	h.must(h.Start(h.ctx, m.Name))
	h.must(h.EjectSeed(h.ctx, m.Name))
	if status := h.ensure(m); status.Pending || status.FirstBoot {
		t.Errorf("it is %+v", status)
	}
	h.wantConfig(300, params{
		"sockets": "2", "cores": "2", "cpu": "x86-64-v3", "memory": "8192", "balloon": "2048", "bios": "ovmf", "machine": "q35", "agent": "1", "onboot": "",
		"efidisk0": "tank:vm-300-disk-1,efitype=4m,pre-enrolled-keys=0,size=1M", "ide2": "", seedSlot: emptyDrive,
		"net0": "virtio=06:6B:C0:A8:00:1E,bridge=vmbr0", "net1": "virtio=06:6B:C0:A8:1E:1E,bridge=vmbr0,mtu=1400,tag=30",
	})
}
