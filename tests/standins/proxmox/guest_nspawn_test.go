//go:build lab

package proxmox_test

import (
	"context"
	"net"
	"net/netip"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

func TestRealGuestsDataOutlivesItsVM(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 4*time.Minute)
	defer cancel()
	booter := new(proxmox.Nspawn)
	t.Cleanup(func() { must(t, booter.Close()) })
	must(t, booter.Connect(ctx, "vmbr0", 20, netip.MustParsePrefix("10.73.20.1/24")))
	c := start(t, proxmox.Options{Booter: booter, VMs: []proxmox.ExistingVM{proxmox.CloudTemplate(9000, "debian", "local-lvm")}})
	c.stock(`{version: 2, ethernets: {lan: {match: {macaddress: "52:54:00:00:20:0a"}, accept-ra: false, addresses: [10.73.20.10/24]}}}`)
	const nic = "net0=virtio=52:54:00:00:20:0A,bridge=vmbr0,tag=20"

	inGuest := func(id int, script string) string {
		t.Helper()
		vm, _ := c.VM(id)
		guest, ok := vm.Guest.(*proxmox.NspawnGuest)
		if !ok {
			t.Fatalf("VM %d has no guest: %s", id, vm.BootProblem)
		}
		must(t, guest.WaitCloudInit(ctx))
		ssh, err := (&net.Dialer{Timeout: 20 * time.Second}).DialContext(ctx, "tcp", "10.73.20.10:22")
		must(t, err)
		must(t, ssh.Close())
		out, err := guest.Run(ctx, script)
		must(t, err)
		return out
	}

	c.play(`
		POST ~/qemu vmid=100 agent=1 ` + nic + " " + bootable + ` => task OK
		POST ~/qemu/100/status/start => task OK
		PUT ~/qemu/100/config scsi1=local-lvm:1,serial=data => 200
		PUT ~/qemu/100/resize disk=scsi1 size=2G => task OK`)
	c.expect(inGuest(100, "mkfs.ext4 -q /dev/sdb; mount /dev/sdb /mnt; echo kept >/mnt/f; lsblk -rno SERIAL,SIZE /dev/sdb"), "data 2G")
	c.play(`
		POST ~/qemu/100/agent/ping => 200
		POST ~/qemu/100/status/shutdown => task OK
		POST ~/qemu/9000/clone newid=101 => task OK
		PUT ~/qemu/101/config delete=ide2 scsi30=local:iso/seed.iso,media=cdrom ` + nic + ` => 200
		POST ~/qemu/100/move_disk disk=scsi1 target-vmid=101 => task OK
		DELETE ~/qemu/100 => task OK
		POST ~/qemu/101/status/start => task OK`)
	c.expect(inGuest(101, "mount /dev/sdb /mnt; cat /mnt/f"), "kept")
}
