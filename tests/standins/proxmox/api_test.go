package proxmox_test

import (
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/standins/proxmox"
)

func TestHTTPAndParameters(t *testing.T) {
	c := start(t, proxmox.Options{})
	c.play(`
		GET /version => "release":"9.2"
		GET /nosuch => 501 Method 'GET /nosuch' not implemented
		GET /nodes/other/status => 500 hostname lookup 'other' failed
		GET ~/qemu/100/config => 500 Configuration file 'nodes/pve/qemu-server/100.conf' does not exist
		GET ~/tasks/UPID:pve:1:1:1:qmstart:100:root@pam:/status => "upid":"no such task"
		POST ~/qemu => "vmid":"property is missing
		POST ~/qemu vmid=99 => minimum value of 100
		POST ~/qemu vmid=100 colour=red => "colour":"property is not defined in schema
		POST ~/qemu vmid=100 scsi31=local-lvm:1 => "scsi31":"property is not defined in schema
		POST ~/qemu vmid=100 onboot=true => type check ('boolean') failed - got 'true'
		POST ~/qemu vmid=100 name=a/b => valid DNS name
		POST ~/qemu vmid=100 tags=a/b => invalid characters in tag
		POST ~/qemu vmid=100 net0=virtio,vlan=3 => vlan: property is not defined
		POST ~/qemu vmid=100 sshkeys=ssh-ed25519+AAAA => invalid urlencoded string
		POST ~/qemu vmid=100 sshkeys=ssh-ed25519%20AAAA => SSH public key validation error
		POST ~/qemu vmid=100 scsi0=local-lvm:1,serial=123456789012345678901 => unable to parse drive options
		POST ~/qemu vmid=100 virtio0=local:iso/a.iso,media=cdrom => unable to parse drive options
		POST ~/qemu vmid=100 args=-x => 500 only root can set 'args' config
		POST ~/qemu vmid=100 serial0=/dev/ttyS0 => only root can set 'serial0'
		POST ~/qemu vmid=100 scsi0=/dev/sda => Only root can pass arbitrary filesystem paths
		POST ~/qemu/100/status/start skiplock=1 => Only root may use this option`)
	c.expect(c.send("DELETE", "~/qemu/100", "application/json", strings.NewReader("{}")), "501 Unexpected content")
	c.expect(c.send("POST", "~/qemu", "", io.MultiReader(strings.NewReader("vmid=100"))), "501 chunked")
	c.expect(c.send("POST", "~/qemu", "", strings.NewReader(strings.Repeat("a", 513<<10))), "501 for data too large")
	c.expect(c.settle(c.send("POST", "~/qemu", "application/json", strings.NewReader(`{"vmid":100,"onboot":true}`))), "task OK")
	c.token += "x"
	c.play(`GET /version => 401`)
}

func TestPrivileges(t *testing.T) {
	admin := start(t, proxmox.Options{Pools: []string{"k3s"}, VMs: []proxmox.ExistingVM{{ID: 100}}})
	admin.stock("")
	c := admin.as(
		grant("/pool/k3s", "VM.Allocate VM.Audit VM.Config.Options VM.Config.Disk VM.Config.Network"),
		grant("/storage", "Datastore.AllocateSpace Datastore.AllocateTemplate"),
		grant("/sdn/zones/localnetwork/vmbr0/20", "SDN.Use"),
	)
	c.play(`
		GET /cluster/resources type=vm => {"data":[]}
		GET /cluster/nextid => "101"
		GET /cluster/nextid vmid=100 => VM 100 already exists
		GET /cluster/status => 403 Permission check failed (/, Sys.Audit)
		GET ~/qemu/555/config => 403 Permission check failed (/vms/555, VM.Audit)
		GET ~/network type=bridge => vmbr0
		POST ~/qemu vmid=101 => 403
		POST ~/qemu vmid=101 pool=k3s cores=2 => (/vms/101, VM.Config.CPU)
		POST ~/qemu vmid=101 pool=k3s startup=order=1 => (/, Sys.Modify)
		POST ~/qemu vmid=101 pool=k3s net0=virtio,bridge=vmbr0 => (/sdn/zones/localnetwork/vmbr0, SDN.Use)
		POST ~/qemu vmid=101 pool=k3s tags=a => task unable to create VM 101 - Permission check failed (/vms/101, VM.Config.Options)
		POST ~/qemu vmid=101 pool=k3s net0=virtio,bridge=vmbr0,tag=20 => task OK
		PUT ~/qemu/101/config tags=a => 200
		GET /access/permissions => "/vms/101":{"VM.Allocate":0
		GET /access/permissions path=/storage/local => {"/storage/local":{"Datastore.AllocateSpace":1,
		DELETE ~/storage/local/content/local:iso/seed.iso => (/storage/local, Datastore.Allocate)
		POST ~/storage/local/download-url content=iso filename=a.iso url=http://127.0.0.1/ => 403
		POST ~/storage/local-lvm/content vmid=100 filename=vm-100-a size=1G => local-lvm:vm-100-a
		PUT ~/qemu/101/config scsi1=local-lvm:vm-100-a => (/storage/local-lvm, Datastore.Audit)
		GET ~/storage/local-lvm/content => {"data":[]}`)
	c.Revoke("VM.Audit")
	c.play(`GET ~/qemu/101/config => 403`)

	admin.as(grant("/", "VM.Audit"), grant("/vms/100", "VM.PowerMgmt")).play(`GET ~/qemu/100/config => 403`)
	if admin.SetToken(proxmox.Token{ID: "a@pve!b", ACL: []proxmox.Grant{grant("/", "VM.Monitor")}}) == nil {
		t.Error("9 took VM.Monitor")
	}
}

func TestTransfers(t *testing.T) {
	image := proxmox.Image(3 * proxmox.GiB)
	mirror := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(image) }))
	defer mirror.Close()
	c := start(t, proxmox.Options{})
	c.play(strings.NewReplacer(
		"FETCH", "POST ~/storage/local/download-url url="+mirror.URL,
		"SUM", fmt.Sprintf("checksum-algorithm=sha256 checksum=%x", sha256.Sum256(image)),
	).Replace(`
		FETCH content=snippets filename=a.yaml => does not have a value in the enumeration
		FETCH content=import filename=a.img => wrong file extension
		FETCH content=import filename=a.qcow2 checksum=00 => 'checksum' requires this property
		FETCH content=import filename=a.qcow2 checksum=00 checksum-algorithm=md5 => task checksum mismatch
		FETCH content=import filename=a+b.qcow2 SUM => task OK
		FETCH content=import filename=a+b.qcow2 SUM => task OK
		FETCH content=import filename=a+b.qcow2 => task refusing to override
		GET ~/storage/local/content content=import => local:import/a_b.qcow2`))
	c.expect(c.upload("~/storage/local", "a.iso", image, "checksum", "00", "content", "iso"), "501 wrong field 'content'")
	c.expect(c.upload("~/storage/local", "a.qcow2", []byte("<html>"), "content", "import"), "not in qcow2 format")
	c.expect(c.upload("~/storage/local-lvm", "a.iso", image, "content", "iso"), "not a file based storage")
	c.stock("")
	c.stock("")
	c.play(`
		POST ~/qemu vmid=100 scsi0=local-lvm:8,import-from=local:import/debian.qcow2 => requires special syntax
		POST ~/qemu vmid=100 scsi0=local-lvm:0,import-from=local:iso/seed.iso => has wrong type 'iso'
		POST ~/qemu vmid=100 scsi0=local:1 => does not support vm images
		POST ~/qemu vmid=100 scsi0=local-lvm:1 scsi1=local-lvm:0,import-from=local:import/no.qcow2 => task unable to create VM 100 - cannot import
		GET ~/qemu => {"data":[]}
		DELETE ~/storage/local/content/iso/seed.iso => task OK`)
	c.expect(c.volumes("images", "iso"), "[]")
}

func TestCluster(t *testing.T) {
	c := start(t, proxmox.Options{Nodes: []proxmox.Node{{Name: "pve"}, {Name: "b"}, {Name: "c"}}})
	c.expect(c.upload("/nodes/b/storage/local", "a.iso", []byte("x"), "content", "iso"), "task OK")
	c.expect(c.Tasks()[0].UPID, "UPID:pve:")
	c.play(`
		GET ~/storage/local/content ≠> a.iso
		POST ~/qemu vmid=100 name=one scsi0=local-lvm:1 start=1 => task OK
		POST /nodes/b/qemu vmid=100 => 500 unable to create VM 100 - VM 100 already exists on node 'pve'`)
	must(t, c.Migrate(100, "b"))
	c.play(`
		GET ~/qemu/100/config => does not exist
		GET /cluster/resources type=vm => "node":"b"
		GET /nodes/b/storage/local-lvm/content => vm-100-disk-0`)
	must(t, c.SetNodeDown("b", true))
	c.play(`
		GET /nodes/b/qemu/100/config => 595
		GET /cluster/resources type=vm => "status":"unknown","vmid":100}
		POST ~/qemu vmid=101 => task OK`)
	must(t, c.SetNodeDown("c", true))
	c.play(`POST ~/qemu vmid=102 => no quorum`)
	must(t, c.SetReachable(false))
	c.play(`GET /version => no answer`)
	must(t, c.SetReachable(true))
	c.play(`GET /version => 200`)
}

func TestNewVMHasNoNameInResourcesAtFirst(t *testing.T) {
	start(t, proxmox.Options{Timing: proxmox.Timing{Statistics: time.Hour}}).play(`
		POST ~/qemu vmid=100 name=one => task OK
		GET /cluster/resources type=vm ≠> one
		GET ~/qemu => "name":"one"`)
}

func TestStorageLockTimesOut(t *testing.T) {
	c := start(t, proxmox.Options{
		Storages: []proxmox.Storage{{Name: "ceph", Type: "rbd", Content: []string{"images"}, Shared: true}},
		Timing:   proxmox.Timing{Allocation: time.Hour, LockWait: 20 * time.Millisecond},
	})
	c.call("POST ~/qemu vmid=100 scsi0=ceph:1")
	for c.PeakAllocations() == 0 {
		time.Sleep(time.Millisecond)
	}
	c.play(`
		PUT ~/qemu/100/config cores=2 => VM is locked (create)
		POST ~/qemu vmid=101 scsi0=ceph:1 => task unable to create VM 101 - cfs-lock 'storage-ceph' error: got lock request timeout
		GET ~/tasks source=active => "id":"100"`)
	c.expect(fmt.Sprint(c.PeakAllocations()), "2")
}

func TestFaults(t *testing.T) {
	c := start(t, proxmox.Options{})
	writes := func(r proxmox.Request) bool { return r.Method != "GET" }
	c.SetFaults(proxmox.Faults{DroppedBefore: 1, Limit: 1})
	c.play(`
		POST ~/storage/local-lvm/content vmid=100 filename=vm-100-a size=1G => no answer
		GET ~/storage/local-lvm/content ≠> vm-100-a`)
	c.SetFaults(proxmox.Faults{DroppedAfter: 1, Only: writes})
	c.play(`
		POST ~/storage/local-lvm/content vmid=100 filename=vm-100-a size=1G => no answer
		GET ~/storage/local-lvm/content => vm-100-a`)

	outcomes := func() string {
		c.SetFaults(proxmox.Faults{Seed: 7, LockTimeout: 1, Only: writes})
		var all string
		for range 20 {
			all += c.settle(c.call("POST ~/qemu vmid=101 scsi0=local-lvm:1")) + "\n"
		}
		return all
	}
	first := outcomes()
	c.expect(first, "500 unable to create VM 101 - can't lock file '/var/lock/qemu-server/lock-101.conf' - got timeout")
	c.expect(first, "task unable to create VM 101 - can't lock file '/var/lock/pve-manager/pve-storage-local-lvm'")
	c.expect(outcomes(), first)
	c.expect(fmt.Sprint(c.VMs(), c.volumes()), "[][local-lvm:vm-100-a]")
}

func TestThirtyVMsAtOnce(t *testing.T) {
	c := start(t, proxmox.Options{Timing: proxmox.Timing{Allocation: time.Millisecond}})
	c.stock("")
	var all sync.WaitGroup
	for id := 100; id < 130; id++ {
		all.Go(func() {
			c.play(fmt.Sprintf(`
				POST ~/qemu vmid=%d %s => task OK
				POST ~/qemu/%[1]d/status/start => task OK
				POST ~/qemu/%[1]d/status/stop => task OK
				DELETE ~/qemu/%[1]d => task OK`, id, bootable))
		})
	}
	all.Wait()
	c.expect(fmt.Sprint(c.VMs(), c.volumes("images")), "[][]")
}
