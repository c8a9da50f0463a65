package lab

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"syscall"
	"time"
)

// There is no polkit in the lab, so the socket's group decides who may connect.
const libvirtdConf = `unix_sock_group = "libvirt"
unix_sock_rw_perms = "0770"
auth_unix_ro = "none"
auth_unix_rw = "none"
`

// QEMU's confinement needs the machine's systemd, AppArmor and cgroups, which the lab leaves alone.
const qemuConf = `user = "root"
group = "root"
security_driver = "none"
cgroup_controllers = []
namespaces = []
remember_owner = 0
`

const daemonStartLimit = time.Minute

func (p plan) startLibvirt(ctx context.Context) error {
	if err := errors.Join(
		writeFile("/etc/libvirt/libvirtd.conf", libvirtdConf),
		writeFile("/etc/libvirt/qemu.conf", qemuConf),
		os.Mkdir("/var/lib/libvirt/images", 0o711),
	); err != nil {
		return err
	}
	if err := p.startDaemon(ctx, "virtlogd", "/run/libvirt/virtlogd-sock"); err != nil {
		return err
	}
	return p.startDaemon(ctx, "libvirtd", "/run/libvirt/libvirt-sock")
}

// startDaemon returns once the daemon listens on socket. It ends with the lab.
func (p plan) startDaemon(ctx context.Context, name, socket string) error {
	log, err := os.Create(p.path("log/" + name + ".log"))
	if err != nil {
		return err
	}
	defer func() { _ = log.Close() }()
	cmd := exec.CommandContext(ctx, name)
	cmd.Stdout, cmd.Stderr = log, log
	// In a session of its own, so that it still serves a command that cleans up after Ctrl-C.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if err := cmd.Start(); err != nil {
		return err
	}
	var dialer net.Dialer
	for deadline := time.Now().Add(daemonStartLimit); time.Now().Before(deadline); time.Sleep(20 * time.Millisecond) {
		if conn, err := dialer.DialContext(ctx, "unix", socket); err == nil {
			return conn.Close()
		}
	}
	said, _ := os.ReadFile(log.Name())
	return fmt.Errorf("%s didn't listen on %s within %s. Its log:\n%s", name, socket, daemonStartLimit, said)
}
