package proxmox_test

import (
	"testing"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

const (
	appliance   = "debian-13.tar.zst"
	fromArchive = " ostemplate=local:vztmpl/" + appliance + " rootfs=local-lvm:8"
)

func TestAContainersLife(t *testing.T) {
	c := start(t, proxmox.Options{Appliances: []string{appliance}})
	c.play(`
		POST ~/lxc vmid=100` + fromArchive + ` => task unable to create CT 100 - volume 'local:vztmpl/debian-13.tar.zst' does not exist
		GET ~/aplinfo => "template":"debian-13.tar.zst"
		POST ~/aplinfo storage=local template=other.tar.zst => no such template
		POST ~/aplinfo storage=local-lvm template=` + appliance + ` => does not support templates
		POST ~/aplinfo storage=local template=` + appliance + ` => task OK
		POST ~/lxc vmid=100 ostemplate=local:vztmpl/` + appliance + ` => does not support container directories
		POST ~/lxc vmid=100 ssh-public-keys=ssh-ed25519%20AAAA` + fromArchive + ` => SSH public key validation error
		POST ~/lxc vmid=100 net0=name=eth0,bridge=vmbr0,mtu=9000` + fromArchive + ` => bigger than bridge MTU
		POST ~/lxc vmid=100 net0=name=eth0,bridge=vmbr0,ip=10.0.0.2` + fromArchive + ` => 400
		POST ~/lxc vmid=100 features=nesting=1 description=hello tags=B,a net0=name=eth0,bridge=vmbr0` + fromArchive + ` => task OK
		POST ~/qemu vmid=100 => CT 100 already exists
		GET ~/qemu/100/config => 'nodes/pve/qemu-server/100.conf' does not exist
		GET ~/qemu ≠> 100
		GET /cluster/resources type=vm => "id":"lxc/100","type":"lxc"
		GET ~/lxc/100/config => "description":"hello\n"
		GET ~/lxc/100/config => "hostname":"CT100","memory":512,"net0":"name=eth0,bridge=vmbr0,hwaddr=BC:24:11:
		GET ~/lxc/100/config => "rootfs":"local-lvm:vm-100-disk-0,size=8G","swap":512,"tags":"a;b","unprivileged":1
		GET ~/storage/local-lvm/content => "content":"rootdir"
		POST ~/lxc/100/status/stop => 500 CT 100 not running
		POST ~/lxc/100/status/start => task OK
		POST ~/lxc/100/status/start => 500 CT 100 already running
		POST ~/lxc/100/config cores=2 => 501
		PUT ~/lxc/100/config cores=2 digest=00 => detected modified configuration
		PUT ~/lxc/100/config unprivileged=0 => read-only option
		PUT ~/lxc/100/config features=nesting=1,keyctl=1 => 403 Permission check failed (changing feature flags (except nesting)
		PUT ~/lxc/100/config cores=2 memory=1024 hostname=two net0=name=lan,bridge=vmbr0 => 200
		GET ~/lxc/100/pending ≠> "pending"
		PUT ~/lxc/100/config nameserver=10.0.0.1,10.0.0.2 delete=features => 200
		GET ~/lxc/100/pending => {"key":"nameserver","pending":"10.0.0.1 10.0.0.2"}
		GET ~/lxc/100/config current=1 => nesting=1
		PUT ~/lxc/100/resize disk=rootfs size=8G => 500 disk is already at specified size
		PUT ~/lxc/100/resize disk=rootfs size=4G => 500 unable to shrink
		PUT ~/lxc/100/resize disk=rootfs size=+1G => task OK
		GET ~/lxc/100/config => size=9G
		DELETE ~/lxc/100 => 500 unable to destroy CT 100 - container is running
		POST ~/lxc/100/status/shutdown => task OK
		GET ~/lxc/100/config current=1 ≠> nesting
		POST ~/lxc/100/status/start => task WARNINGS: 1`)
	must(t, c.SetLock(100, "backup"))
	c.play(`DELETE ~/lxc/100 force=1 => 500 CT is locked (backup)`)
	must(t, c.SetLock(100, ""))
	c.play(`DELETE ~/lxc/100 force=1 => task OK`)
	c.expect(c.volumes(), "[local:vztmpl/"+appliance+"]")
}

func TestWhoMayMakeAPrivilegedContainer(t *testing.T) {
	for version, script := range map[proxmox.Version]string{
		proxmox.V8: `
			POST ~/lxc vmid=100 features=nesting=1` + fromArchive + ` => 403 Permission check failed (changing feature flags for privileged
			POST ~/lxc vmid=100` + fromArchive + ` => task OK
			GET ~/lxc/100/config ≠> unprivileged`,
		proxmox.V9: `
			POST ~/lxc vmid=100 unprivileged=0` + fromArchive + ` => 403 Permission check failed (/, Sys.Modify)
			POST ~/lxc vmid=100 hostname=one` + fromArchive + ` => 403 Permission check failed (/vms/100, VM.Config.Network)
			POST ~/lxc vmid=100 features=nesting=1` + fromArchive + ` => task OK
			GET ~/lxc/100/config => "unprivileged":1`,
	} {
		c := start(t, proxmox.Options{Version: version})
		must(t, c.AddFile("", "local:vztmpl/"+appliance, proxmox.Archive()))
		c.as(grant("/", "VM.Allocate VM.Audit VM.Config.Disk Datastore.AllocateSpace")).play(script)
	}
}
