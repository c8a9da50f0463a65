# shellcheck shell=bash disable=SC2154,SC2034
# What the bootstrap and the later steps share. The caller sets: unit, which is empty on a guest.

# What is staged waits for the Node resource. What is active is what k3s last started well with.
staged=/var/lib/k3svm/staged
active=/var/lib/k3svm/active

fail() {
	echo "$*" >&2
	exit 1
}

# put PATH MODE CONTENT replaces a file in one step.
put() {
	mkdir -p "${1%/*}"
	(umask 077 && printf %s "$3" >"$1.new")
	chmod "$2" "$1.new"
	mv -f "$1.new" "$1"
}

# has_sum PATH SHA256
has_sum() { sha256sum --check --status <<<"$2  $1" 2>/dev/null; }

is_installed() { [[ -e /etc/systemd/system/$unit.service ]]; }

is_empty() { [[ ! -d $1 || -z $(ls -A "$1") ]]; }

# device_of SERIAL waits a little, since a disk may have just been plugged in.
device_of() {
	local device
	for _ in {1..60}; do
		device=$(lsblk --nodeps --noheadings --paths --output NAME,SERIAL | awk -v serial="$1" '$2 == serial { print $1 }')
		[[ -z $device ]] || break
		sleep 0.5
	done
	[[ -b $device ]] || fail "Not exactly one disk has the serial $1."
	echo "$device"
}

# Our lines in fstab carry the disk's name as an option, which mount ignores.
managed_mounts() { sed -n 's/^[^ ]* \([^ ]*\) .*x-k3svm\.disk=\([a-z0-9-]*\) .*/\2 \1/p' /etc/fstab; }

# set_fstab NAME [LINE] replaces or removes a disk's line, and keeps k3s from starting without its disks.
set_fstab() {
	put /etc/fstab 644 "$(grep -vF "x-k3svm.disk=$1 " /etc/fstab || true)"$'\n'"${2:+$2$'\n'}"
	[[ -z $unit ]] || put "/etc/systemd/system/$unit.service.d/mounts.conf" 644 \
		$'[Unit]\nRequiresMountsFor=/var/lib/rancher '"$(managed_mounts | cut -d' ' -f2 | xargs)"$'\n'
	sync --file-system /etc
	systemctl daemon-reload
}

# fstab_line NAME DEVICE FOLDER. With nofail, a machine that has lost a disk still boots, and can be mended.
fstab_line() {
	local uuid type
	uuid=$(blkid --probe --match-tag UUID --output value "$2")
	type=$(blkid --probe --match-tag TYPE --output value "$2")
	[[ -n $uuid && -n $type ]] || fail "Disk $1 ($2) holds something other than a filesystem, so it is left alone."
	echo "UUID=$uuid $3 $type defaults,nofail,x-k3svm.disk=$1 0 2"
}

# mount_disk NAME DEVICE FOLDER
mount_disk() {
	local line
	line=$(fstab_line "$@")
	mkdir -p "$3"
	mountpoint -q "$3" || mount "$2" "$3"
	grep -qxF "$line" /etc/fstab || set_fstab "$1" "$line"
}
