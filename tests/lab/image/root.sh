#!/usr/bin/env bash
# root.sh DEBIAN KUBERNETES_BIN ROOT makes the guests' root from a fresh Debian.
# Much of it saves time at boot, where emulation makes each process cost tenths of a second.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
root=$3

in_root() { env -i PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 chroot "$root" "$@"; }

cp -a "$1" "$root"
tar -c -C "$here/files" --owner=0 --group=0 --mode=go=u-w . | tar -x --no-overwrite-dir -C "$root"
install -D -t "$root/opt/k3s-parts/bin" "$2"/{kube-apiserver,kube-controller-manager,kube-scheduler,kubelet,kubectl}

# Nothing of the build machine, and no identity that guests would share.
rm -rf "$root"/etc/ssh/ssh_host_* "$root"/var/lib/dbus/machine-id "$root"/var/lib/systemd/random-seed \
  "$root"/etc/apt/sources.list.d/* "$root"/var/lib/apt/lists/* "$root"/var/cache/apt/*.bin
: >"$root/etc/machine-id"
: >"$root/etc/fstab"
echo localhost >"$root/etc/hostname"
ln -sf ../run/systemd/resolve/stub-resolv.conf "$root/etc/resolv.conf"

in_root systemctl --quiet enable systemd-networkd systemd-resolved hold-dpkg-lock
in_root systemctl --quiet disable containerd nfs-client.target rpcbind.service rpcbind.socket \
  open-iscsi iscsid.service e2scrub_reap
in_root systemctl --quiet mask apt-daily.timer apt-daily-upgrade.timer dpkg-db-backup.timer \
  e2scrub_all.timer fstrim.timer systemd-tmpfiles-clean.timer getty@tty1.service getty-static.service \
  systemd-pstore.service systemd-binfmt.service systemd-firstboot.service systemd-update-utmp.service \
  systemd-update-utmp-runlevel.service systemd-network-generator.service cloud-init-hotplugd.socket \
  dev-hugepages.mount sys-kernel-debug.mount sys-kernel-tracing.mount \
  sys-kernel-config.mount sys-fs-fuse-connections.mount
rm -f "$root"/usr/lib/systemd/system-generators/{rpc-pipefs,nfs-server}-generator \
  "$root"/usr/lib/systemd/system-generators/systemd-{sysv,gpt-auto,hibernate-resume,rc-local,system-update}-generator \
  "$root"/etc/update-motd.d/*
# A login would otherwise start a user's own systemd, at every SSH connection.
sed -i '/pam_systemd\.so/d' "$root/etc/pam.d/common-session"
sed -i '/pam_motd\.so/d' "$root/etc/pam.d/sshd"

# cloud-init loads every module that is listed. These serve software that the image doesn't have,
# or only print to the console.
unused='migrator|rsyslog|snap|ssh-import-id|keyboard|locale|grub-dpkg|apt-pipelining|byobu|fan|landscape|lxd'
unused+='|puppet|chef|mcollective|salt-minion|.*_rmc.*|rightscale_userdata|install-hotplug|ssh-authkey-fingerprints|keys-to-console'
sed -i -E "/^ - ($unused)$/d" "$root/etc/cloud/cloud.cfg"

in_root python3 -m compileall -qq /usr/lib/python3 /usr/lib/python3.11 /usr/share/netplan

kernel=$(basename "$root"/usr/lib/modules/*)
in_root depmod "$kernel"
in_root mktirfs -o "/boot/initrd.img-$kernel" --auto-modules=no --microcode=no \
  --include-modules=virtio_pci,virtio_blk,virtio_scsi,sd_mod,sr_mod,virtio_net "$kernel"

# Tells systemd that the caches above are current, so that the first boot doesn't rebuild them.
in_root ldconfig
in_root journalctl --update-catalog
touch "$root/etc/.updated" "$root/var/.updated"
