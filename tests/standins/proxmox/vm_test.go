package proxmox_test

import (
	"io"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

func TestNormalisedValues(t *testing.T) {
	const create = "POST ~/qemu vmid=100 memory=2048 cores=2 tags=B,a,b description=text__ cipassword=x " +
		"scsi0=local-lvm:1024,ssd=on,discard=on net0=virtio,tag=3,bridge=vmbr0 => task OK\n"
	start(t, proxmox.Options{}).play(create + `GET ~/qemu/100/config => "scsi0":"local-lvm:vm-100-disk-0,discard=on,size=1T,ssd=1"
		GET ~/qemu/100/config => "boot":"order=scsi0;net0","cipassword":"**********","cores":2,"description":"text",
		GET ~/qemu/100/config => "memory":"2048","meta":
		GET ~/qemu/100/config => "net0":"virtio=BC:24:11:
		GET ~/qemu/100/config => "tags":"a;b","vmgenid":
		PUT ~/qemu/100/config ide2=none,media=cdrom => {"data":null}
		GET ~/qemu/100/config => order=scsi0;net0;ide2
		PUT ~/qemu/100/config cores=1 digest=00 => checksum mismatch
		PUT ~/qemu/100/config balloon=4096 => balloon value too large
		PUT ~/qemu/100/config boot=order=scsi5 => invalid bootorder`)
	start(t, proxmox.Options{Version: proxmox.V8}).play(create + `GET ~/qemu/100/config => "tags":"B,a,b"`)
}

func TestDiskOwnership(t *testing.T) {
	c := start(t, proxmox.Options{})
	c.play(`
		POST ~/storage/local-lvm/content vmid=900 filename=data size=1G => illegal name
		POST ~/storage/local-lvm/content vmid=900 filename=vm-900-data size=1G => 200
		POST ~/storage/local-lvm/content vmid=900 filename=vm-900-data size=1G => already exists
		POST ~/storage/local-lvm/content vmid=100 filename=vm-100-loose size=1G => 200
		POST ~/qemu vmid=100 scsi0=local-lvm:1 scsi1=local-lvm:vm-900-data scsi2=local-lvm:vm-900-data => task OK
		POST ~/qemu/100/config scsi0=local-lvm:1 => task OK
		GET ~/qemu/100/config => "unused0":"local-lvm:vm-100-disk-0"
		PUT ~/qemu/100/resize disk=scsi0 size=1G => task OK
		PUT ~/qemu/100/resize disk=scsi0 size=20 => task shrinking disks is not supported
		PUT ~/qemu/100/resize disk=scsi0 size=+512M => task OK
		GET ~/qemu/100/config => vm-100-disk-1,size=1536M
		PUT ~/qemu/100/config delete=scsi2 => 200
		GET ~/qemu/100/config ≠> unused1
		PUT ~/qemu/100/config scsi3=local-lvm:vm-100-disk-0 => 200
		GET ~/qemu/100/config ≠> unused0
		PUT ~/qemu/100/unlink idlist=scsi3 force=1 => 200
		GET ~/storage/local-lvm/content ≠> vm-100-disk-0
		PUT ~/qemu/100/config delete=scsi0 => 200
		PUT ~/qemu/100/config protection=1 => 200
		PUT ~/qemu/100/config delete=scsi1 protection=0 => can't remove drive 'scsi1' - protection mode enabled
		DELETE ~/qemu/100 => can't remove VM 100 - protection mode enabled
		PUT ~/qemu/100/config protection=0 => 200
		DELETE ~/qemu/100 => task OK`)
	c.expect(c.volumes(), "[local-lvm:vm-100-loose local-lvm:vm-900-data]")
	c.play(`
		POST ~/qemu vmid=100 => task OK
		DELETE ~/qemu/100 destroy-unreferenced-disks=1 => task OK`)
	c.expect(c.volumes(), "[local-lvm:vm-900-data]")
}

func TestMoveDiskToAnotherVM(t *testing.T) {
	start(t, proxmox.Options{}).play(`
		POST ~/qemu vmid=100 scsi1=local-lvm:1,serial=a scsi2=local-lvm:1,serial=b => task OK
		POST ~/qemu vmid=101 scsi1=local-lvm:1 => task OK
		POST ~/qemu/100/move_disk disk=scsi1 target-vmid=101 => already in use
		POST ~/qemu/100/move_disk disk=scsi1 target-vmid=101 target-disk=scsi2 => task OK
		GET ~/qemu/101/config => "scsi2":"local-lvm:vm-101-disk-1,serial=a,size=1G"
		POST ~/qemu/100/status/start => task OK
		POST ~/qemu/100/move_disk disk=scsi2 target-vmid=101 target-disk=scsi3 => source VM is running
		DELETE ~/storage/local-lvm/content/vm-100-disk-1 => in use
		PUT ~/qemu/100/config delete=scsi2 => 200
		POST ~/qemu/100/move_disk disk=unused0 target-vmid=101 target-disk=scsi3 => task OK
		GET ~/qemu/101/config => "scsi3":"local-lvm:vm-101-disk-2,size=1G"`)
}

func TestClone(t *testing.T) {
	images := []string{"images"}
	start(t, proxmox.Options{
		Nodes: []proxmox.Node{{Name: "pve"}, {Name: "b"}},
		Storages: []proxmox.Storage{
			{Name: "zfs", Type: "zfspool", Content: images},
			{Name: "thick", Type: "lvm", Content: images, Size: 40 * proxmox.GiB},
			{Name: "nfs", Type: "nfs", Content: images, Shared: true},
		},
		VMs: []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian", "zfs"), proxmox.CloudTemplate(9001, "thick", "thick"), proxmox.CloudTemplate(9002, "shared", "nfs")},
	}).play(`
		POST ~/qemu/9000/status/start => task you can't start a vm if it's a template
		POST ~/qemu/9000/clone newid=100 storage=nfs => not allowed for linked clones
		POST ~/qemu/9000/clone newid=100 target=b => VM uses local storage
		POST ~/qemu/9001/clone newid=100 => Linked clone feature is not supported
		POST ~/qemu/9001/clone newid=100 full=1 => task clone failed: not enough free space
		POST ~/qemu/9000/clone newid=100 => task OK
		POST ~/qemu/9000/clone newid=100 => already exists
		GET ~/qemu/100/config => "scsi0":"zfs:base-9000-disk-0/vm-100-disk-0,size=32G"
		GET ~/qemu/100/config => "ide2":"zfs:vm-100-cloudinit,media=cdrom
		GET ~/qemu/100/config => "tags":"template"
		DELETE ~/qemu/9000 => task base volume 'zfs:base-9000-disk-0' is still in use
		POST ~/qemu/9002/clone newid=101 full=1 target=b => task OK
		GET /nodes/b/qemu/101/config => nfs:101/vm-101-disk-0.raw
		PUT /nodes/b/qemu/101/config delete=ide2 => 200
		GET ~/storage/nfs/content vmid=101 ≠> cloudinit`)
}

func TestPowerAndPendingChanges(t *testing.T) {
	c := start(t, proxmox.Options{})
	c.stock("")
	c.play(`
		POST ~/qemu vmid=100 cores=1 ` + bootable + ` => task OK
		POST ~/qemu/100/agent/ping => 500 No QEMU guest agent configured
		PUT ~/qemu/100/config agent=1 => 200
		POST ~/qemu/100/agent/ping => 500 VM 100 is not running
		POST ~/qemu/100/status/start => task OK
		POST ~/qemu/100/agent/ping => 200
		POST ~/qemu/100/status/start => task VM 100 already running
		DELETE ~/qemu/100 => VM 100 is running - destroy failed
		PUT ~/qemu/100/config cores=2 name=new scsi1=local-lvm:1 => 200
		GET ~/qemu/100/config => "cores":2
		GET ~/qemu/100/config current=1 => "cores":1
		GET ~/qemu/100/config current=1 => "name":"new"
		GET ~/qemu/100/config current=1 => "scsi1":
		PUT ~/qemu/100/config net0=virtio,bridge=nosuch => hotplug problem - bridge 'nosuch' does not exist
		GET ~/qemu/100/pending => {"key":"net0","pending":
		PUT ~/qemu/100/config revert=net0 => 200
		POST ~/qemu/100/status/reset => task OK
		GET ~/qemu/100/pending => {"key":"cores","value":1,"pending":2}
		POST ~/qemu/100/status/reboot => task OK
		GET ~/qemu/100/pending ≠> "pending"`)
	for vm, _ := c.VM(100); !vm.Running; vm, _ = c.VM(100) {
		time.Sleep(time.Millisecond)
	}
	must(t, c.SetLock(100, "backup"))
	c.play(`POST ~/qemu/100/status/shutdown => task VM is locked (backup)`)
	must(t, c.SetLock(100, ""))
	c.play(`
		POST ~/qemu/100/status/shutdown => task OK
		DELETE ~/storage/local/content/iso/seed.iso => task OK
		POST ~/qemu/100/status/start => task volume 'local:iso/seed.iso' does not exist
		PUT ~/qemu/100/config delete=scsi30 bios=ovmf => 200
		POST ~/qemu/100/status/start => task WARNINGS: 1
		POST ~/qemu/100/agent/ping => 200
		POST ~/qemu vmid=101 cores=64 start=1 => task OK
		POST ~/qemu/101/status/start => task MAX 32 vcpus allowed`)
}

func TestWhatKeepsAGuestFromBooting(t *testing.T) {
	for change, problem := range map[string]string{
		"scsihw=lsi":                             "no driver for the controller",
		"delete=serial0":                         "serial0",
		"scsi0=local-lvm:8":                      "no disk in the boot order holds a system",
		"boot=order=scsi30":                      "no disk in the boot order holds a system",
		"ide2=local-lvm:cloudinit":               "Proxmox's own drive",
		"scsi30=local:iso/other.iso,media=cdrom": "finds no CD-ROM",

		"delete=scsi30 machine=q35 ide2=local:iso/seed.iso,media=cdrom": "finds no CD-ROM",
	} {
		c := start(t, proxmox.Options{})
		c.stock("")
		c.upload("~/storage/local", "other.iso", seedISO("other", ""), "content", "iso")
		c.play(`
			POST ~/qemu vmid=100 agent=1 ` + bootable + ` => task OK
			PUT ~/qemu/100/config ` + change + ` => 200
			POST ~/qemu/100/status/start => task OK
			POST ~/qemu/100/agent/ping => QEMU guest agent is not running`)
		vm, _ := c.VM(100)
		c.expect(vm.BootProblem, problem)
	}
}

func TestStuckGuestIgnoresShutdown(t *testing.T) {
	start(t, proxmox.Options{}).play(`
		POST ~/qemu vmid=100 => task OK
		POST ~/qemu/100/status/start => task OK
		POST ~/qemu/100/status/shutdown timeout=1 => task VM quit/powerdown failed - got timeout
		POST ~/qemu/100/status/shutdown timeout=1 forceStop=1 => task OK`)
}

func TestLightGuestGetsItsMachine(t *testing.T) {
	machines := make(chan proxmox.Machine, 1)
	c := start(t, proxmox.Options{Booter: proxmox.Light(func(m proxmox.Machine) (io.Closer, error) {
		machines <- m
		return nil, nil
	})})
	c.stock("version: 2")
	c.play(`
		POST ~/qemu vmid=100 net0=virtio=52:54:00:00:00:AB,bridge=vmbr0,tag=20 scsi1=local-lvm:1,serial=a%2Db ` + bootable + ` => task OK
		POST ~/qemu/100/status/start => task OK`)
	if t.Failed() {
		return
	}
	m := <-machines
	c.expect(string(m.Seed.NetworkConfig), "version: 2")
	if want := (proxmox.NIC{MAC: "52:54:00:00:00:ab", Bridge: "vmbr0", VLAN: 20, MTU: 1500}); m.NICs[0] != want || m.Disks[0].Serial != "a-b" {
		t.Errorf("got %+v", m)
	}
}
