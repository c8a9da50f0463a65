//go:build lab

package nspawn_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/k3svm/k3svm/tests/lab/nspawn"
)

const bridge = "nspawn0"

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), 4*time.Minute)
	t.Cleanup(cancel)
	return ctx
}

func makeBridge(t *testing.T) {
	t.Helper()
	if os.Getenv("K3SVM_LAB") == "" {
		t.Fatal("this test makes a bridge, so it runs only inside the lab")
	}
	ctx := bounded(t)
	must(t, exec.CommandContext(ctx, "sh", "-ec",
		"ip link add $0 up type bridge; ip address add 10.73.9.1/24 dev $0", bridge).Run())
	t.Cleanup(func() { must(t, exec.CommandContext(ctx, "ip", "link", "delete", bridge).Run()) })
}

// config describes the guest node-N at 10.73.9.N.
func config(t *testing.T, n byte) nspawn.Config {
	t.Helper()
	name, seed := fmt.Sprint("node-", n), t.TempDir()
	mac := net.HardwareAddr{0x52, 0x54, 0, 0, 9, n}
	for file, text := range map[string]string{
		"meta-data": fmt.Sprintf("instance-id: %s\nlocal-hostname: %[1]s\n", name),
		"user-data": "#cloud-config\nlocale: false\n",
		"network-config": fmt.Sprintf(`{version: 2, ethernets: {lan: {match: {macaddress: "%s"}, set-name: lan0,
  accept-ra: false, addresses: [10.73.9.%d/24]}}}`, mac, n),
	} {
		must(t, os.WriteFile(filepath.Join(seed, file), []byte(text), 0o644))
	}
	return nspawn.Config{Name: name, Dir: t.TempDir(), Seed: seed, NICs: []nspawn.NIC{{MAC: mac, Bridge: bridge}}, AgentPort: true}
}

func newDisk(t *testing.T, serial string) nspawn.Disk {
	t.Helper()
	path := filepath.Join(t.TempDir(), serial)
	must(t, os.WriteFile(path, nil, 0o644))
	must(t, os.Truncate(path, 64<<20))
	return nspawn.Disk{Path: path, Serial: serial}
}

func start(t *testing.T, cfg nspawn.Config) *nspawn.Guest {
	t.Helper()
	guest, err := nspawn.Start(bounded(t), cfg)
	must(t, err)
	t.Cleanup(func() {
		must(t, guest.Kill())
		if t.Failed() {
			console, _ := os.ReadFile(guest.ConsoleLog())
			t.Logf("console:\n%s", console[max(0, len(console)-3000):])
		}
	})
	must(t, guest.WaitCloudInit(bounded(t)))
	return guest
}

func expect(t *testing.T, guest *nspawn.Guest, script, want string) {
	t.Helper()
	got, err := guest.Run(bounded(t), script)
	if err != nil {
		t.Error(err)
	} else if got = strings.Join(strings.Fields(got), " "); got != want {
		t.Errorf("%s\n got %q\nwant %q", script, got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(90 * time.Second); !holds(); time.Sleep(200 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("timed out waiting until %s", what)
		}
	}
}

func onLoopDevice(disk nspawn.Disk) bool {
	files, _ := filepath.Glob("/sys/block/loop*/loop/backing_file")
	for _, file := range files {
		if backing, _ := os.ReadFile(file); strings.Contains(string(backing), disk.Path) {
			return true
		}
	}
	return false
}

func TestGuestPassesForAVM(t *testing.T) {
	makeBridge(t)
	cfg := config(t, 10)
	cfg.Disks = []nspawn.Disk{newDisk(t, "etcd")}
	guest := start(t, cfg)

	expect(t, guest, "hostname; cat /sys/class/net/lan0/address", "node-10 52:54:00:00:09:0a")
	ssh, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(t.Context(), "tcp", "10.73.9.10:22")
	must(t, err)
	must(t, ssh.Close())

	expect(t, guest, "for m in overlay br_netfilter iscsi_tcp dm_crypt; do modprobe $m; done; swapoff -a; modprobe nosuch || echo refused", "refused")
	expect(t, guest, "systemctl enable --now iscsid systemd-timesyncd qemu-guest-agent; systemctl is-active iscsid", "active")
	if !guest.AgentRunning() {
		t.Error("the agent doesn't answer")
	}

	const watches = "/proc/sys/fs/inotify/max_user_watches"
	before, _ := os.ReadFile(watches)
	expect(t, guest, `printf '%s=1\n' net.ipv4.ip_forward net.bridge.bridge-nf-call-iptables >/tmp/s
		echo fs.inotify.max_user_watches=524289 >>/tmp/s; sysctl -q -p /tmp/s 2>&1; cat `+watches, "524289")
	if after, _ := os.ReadFile(watches); string(after) != string(before) {
		t.Errorf("the guest changed the host's %s", watches)
	}

	expect(t, guest, "lsblk --nodeps --noheadings --paths --output NAME,SERIAL | sort", "/dev/sda drive-scsi0 /dev/sdb etcd")
	expect(t, guest, `wipefs --noheadings /dev/sdb; mkfs.ext4 -q -L etcd /dev/sdb; mkdir /data
		echo "UUID=$(blkid -o value -s UUID /dev/sdb) /data ext4 defaults,nofail 0 2" >>/etc/fstab
		printf '[Unit]\nRequiresMountsFor=/data\n[Service]\nType=oneshot\nExecStart=sh -c "echo run >>/data/runs"\n[Install]\nWantedBy=cloud-final.service\n' \
			>/etc/systemd/system/user.service
		systemctl daemon-reload; systemctl enable --now user; lsblk -no FSTYPE,MOUNTPOINT /dev/sdb`, "ext4 /data")

	extra := newDisk(t, "extra")
	must(t, guest.AttachDisk(extra))
	must(t, os.Truncate(extra.Path, 128<<20))
	must(t, guest.RescanDisk(extra.Path))
	expect(t, guest, `mkfs.ext4 -q -L extra /dev/sdc; mount LABEL=extra /mnt; umount /mnt; lsblk -dno SERIAL,SIZE /dev/sdc
		cp -a /dev/sdc /dev/kept`, "extra 128M")
	must(t, guest.DetachDisk(extra.Path))
	expect(t, guest, "{ head -c1 /dev/kept 2>&1 || true; } | grep -o 'not permitted'", "not permitted")

	must(t, guest.Shutdown(bounded(t)))
	eventually(t, "the loop devices are free", func() bool { return !onLoopDevice(extra) && !onLoopDevice(cfg.Disks[0]) })

	guest = start(t, cfg)
	expect(t, guest, "findmnt -no SOURCE /data; cat /data/runs; touch /run/before-reboot", "/dev/sdb run run")
	_, _ = guest.Run(bounded(t), "systemctl reboot") // It may be cut off by its own success.
	eventually(t, "the guest has rebooted", func() bool {
		_, err := guest.Run(bounded(t), "test ! -e /run/before-reboot; test $(wc -l </data/runs) = 3")
		return err == nil
	})
}

func TestKeepalivedMovesAnAddress(t *testing.T) {
	makeBridge(t)
	guests := []*nspawn.Guest{start(t, config(t, 11)), start(t, config(t, 12))}
	holds := func(guest *nspawn.Guest) bool {
		addresses, _ := guest.Run(bounded(t), "ip address")
		return strings.Contains(addresses, "10.73.9.99")
	}
	for i, guest := range guests {
		expect(t, guest, fmt.Sprintf(`apt-get -qq update; apt-get -qq -o DPkg::Lock::Timeout=120 install keepalived >/dev/null
			printf 'vrrp_instance api {\n interface lan0\n virtual_router_id 9\n priority %d\n virtual_ipaddress {\n 10.73.9.99/24\n }\n}\n' \
			>/etc/keepalived/keepalived.conf; systemctl enable --now keepalived`, 200-100*i), "")
		eventually(t, "the first guest holds the address", func() bool { return holds(guests[0]) })
	}
	time.Sleep(5 * time.Second) // Longer than a backup waits for an advertisement.
	if holds(guests[1]) {
		t.Fatal("both guests hold the address")
	}
	must(t, guests[0].Kill())
	eventually(t, "the second guest holds the address", func() bool { return holds(guests[1]) })
}

func TestKilledOwnerLeavesNothing(t *testing.T) {
	const dirEnv = "K3SVM_NSPAWN_OWNER_DIR"
	if dir := os.Getenv(dirEnv); dir != "" {
		guest, err := nspawn.Start(bounded(t), nspawn.Config{Dir: dir, Disks: []nspawn.Disk{{Path: dir + "/disk"}}})
		must(t, err)
		// A process that has entered the guest shows the name of its cgroups.
		sleeper := guest.Command(bounded(t), "sleep", "200")
		must(t, sleeper.Start())
		var cgroups []byte
		eventually(t, "it has joined the guest", func() bool {
			cgroups, _ = os.ReadFile(fmt.Sprintf("/proc/%d/cgroup", sleeper.Process.Pid))
			return strings.Contains(string(cgroups), "k3svm-guest-")
		})
		fmt.Println(regexp.MustCompile(`k3svm-guest-\w+`).FindString(string(cgroups)))
		must(t, syscall.Kill(os.Getpid(), syscall.SIGKILL))
	}

	disk := newDisk(t, "disk")
	owner := exec.CommandContext(bounded(t), os.Args[0], "-test.run=^"+t.Name()+"$")
	owner.Env = append(os.Environ(), dirEnv+"="+filepath.Dir(disk.Path))
	out, _ := owner.Output()
	name := strings.TrimSpace(string(out))
	if !strings.HasPrefix(name, "k3svm-guest-") {
		t.Fatalf("the owner didn't start a guest: %s", out)
	}
	eventually(t, "its loop device and cgroups are gone", func() bool {
		left, _ := exec.CommandContext(t.Context(), "find", "/sys/fs/cgroup", "-name", name).Output()
		return len(left) == 0 && !onLoopDevice(disk)
	})
}
