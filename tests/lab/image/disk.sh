#!/usr/bin/env bash
# disk.sh ROOT DIR writes a bootable qcow2 of ROOT, and its SHA512SUMS, to DIR. It mounts nothing.
set -euo pipefail
root=$1
cd "$2"

name=debian-12-lab-amd64.qcow2
uuid=6b337376-6d00-4c61-8200-000000000001
grub=/usr/lib/grub/i386-pc
kernel=$(basename "$root"/usr/lib/modules/*)

truncate --size 2G disk.raw
echo 'start=2048, type=83, bootable' | sfdisk --quiet disk.raw
# The guest's mke2fs.conf, since a newer one turns on features that its e2fsck doesn't know.
MKE2FS_CONFIG=$root/etc/mke2fs.conf mke2fs -q -t ext4 -U $uuid -d "$root" \
  -E offset=1048576,lazy_itable_init=0,lazy_journal_init=0 disk.raw 2047M

options=(
  "root=UUID=$uuid" rw "console=ttyS0,115200" quiet systemd.show_status=error
  # Hardening and self-tests cost an emulated CPU dearly.
  mitigations=off nokaslr norandmaps audit=0 apparmor=0 init_on_alloc=0 cryptomgr.notests
  # So do these features: `rep stosb`, for one, is emulated a byte at a time.
  no5lvl "clearcpuid=erms,fsrm,rep_good,smap,smep,pku" transparent_hugepage=never
  # A busy host would otherwise look like broken timers or a hung kernel.
  no_timer_check tsc=reliable nowatchdog
)
cat >grub.cfg <<CFG
set root=(hd0,msdos1)
linux /boot/vmlinuz-$kernel ${options[*]}
initrd /boot/initrd.img-$kernel
boot
CFG
grub-mkimage --format=i386-pc --prefix='(hd0,msdos1)/boot/grub' --config=grub.cfg --output=core.img \
  biosdisk part_msdos ext2 linux boot
dd if=$grub/boot.img of=disk.raw bs=440 count=1 conv=notrunc status=none
dd if=core.img of=disk.raw bs=512 seek=1 conv=notrunc status=none

qemu-img convert -c -W -f raw -O qcow2 -o compression_type=zstd disk.raw $name
rm disk.raw grub.cfg core.img
sha512sum $name >SHA512SUMS
