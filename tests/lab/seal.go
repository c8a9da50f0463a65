package lab

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/user"
	"regexp"

	"golang.org/x/sys/unix"
)

// runDir holds what the lab keeps in memory.
const runDir = "/run/k3svm-lab"

type mountPoint struct {
	source, target, kind string
	flags                uintptr
	options              string
}

// mount hides the machine's sockets, settings and libvirt behind the lab's own.
func (p plan) mount(context.Context) error {
	const bind = unix.MS_BIND | unix.MS_REC
	if err := mountAll(
		mountPoint{target: "/", flags: unix.MS_PRIVATE | unix.MS_REC},
		mountPoint{source: "proc", target: "/proc", kind: "proc"},
		mountPoint{source: "tmpfs", target: "/run", kind: "tmpfs", options: "mode=755"},
		// Only a fresh sysfs shows this namespace's network devices, and it comes without the cgroups.
		mountPoint{source: "/sys/fs/cgroup", target: runDir + "/cgroup", flags: bind},
		mountPoint{source: "sysfs", target: "/sys", kind: "sysfs"},
		mountPoint{source: runDir + "/cgroup", target: "/sys/fs/cgroup", flags: unix.MS_MOVE},
	); err != nil {
		return err
	}
	for _, dir := range []string{runDir + "/etc", runDir + "/work", "/run/lock", p.path("libvirt"), p.path("log/libvirt")} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	return mountAll(
		mountPoint{source: "overlay", target: "/etc", kind: "overlay", options: "lowerdir=/etc,upperdir=" + runDir + "/etc,workdir=" + runDir + "/work"},
		mountPoint{source: "tmpfs", target: "/etc/libvirt", kind: "tmpfs", options: "mode=755"},
		mountPoint{source: "tmpfs", target: "/var/cache/libvirt", kind: "tmpfs", options: "mode=755"},
		mountPoint{source: p.path("libvirt"), target: "/var/lib/libvirt", flags: bind},
		mountPoint{source: p.path("log/libvirt"), target: "/var/log/libvirt", flags: bind},
	)
}

func mountAll(mounts ...mountPoint) error {
	for _, m := range mounts {
		if err := os.MkdirAll(m.target, 0o755); err != nil {
			return err
		}
		if err := unix.Mount(m.source, m.target, m.kind, m.flags, m.options); err != nil {
			return fmt.Errorf("%s: %w", m.target, err)
		}
	}
	return nil
}

var rootHome = regexp.MustCompile(`(?m)^(root:(?:[^:\n]*:){4})[^:\n]*`)

// setUpUsers moves root's home, which ssh takes from the user database and not from HOME,
// and adds the accounts that libvirt expects.
func (p plan) setUpUsers(ctx context.Context) error {
	passwd, err := os.ReadFile("/etc/passwd")
	if err != nil {
		return err
	}
	if err := writeFile("/etc/passwd", rootHome.ReplaceAllString(string(passwd), "${1}"+p.path("home"))); err != nil {
		return err
	}
	for _, group := range []string{"kvm", "libvirt", "libvirt-qemu"} {
		if _, err := user.LookupGroup(group); err == nil {
			continue
		}
		if err := runQuietly(ctx, "groupadd", "--system", group); err != nil {
			return err
		}
	}
	if _, err := user.Lookup("libvirt-qemu"); err == nil {
		return nil
	}
	return runQuietly(ctx, "useradd", "--system", "--no-log-init", "--gid", "kvm", "libvirt-qemu")
}

func setUpNetwork(ctx context.Context) error {
	const hostname = "k3svm-lab"
	// It is often a link into /run, which is now empty.
	if err := os.RemoveAll("/etc/resolv.conf"); err != nil {
		return err
	}
	return errors.Join(
		unix.Sethostname([]byte(hostname)),
		writeFile("/etc/hosts", "127.0.0.1 localhost "+hostname+"\n"),
		// Nothing listens there, so a lookup fails at once.
		writeFile("/etc/resolv.conf", "nameserver 127.0.0.1\n"),
		runQuietly(ctx, "ip", "link", "set", "lo", "up"),
	)
}
