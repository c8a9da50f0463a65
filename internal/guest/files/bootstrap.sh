# shellcheck shell=bash disable=SC2154
# What the bootstraps of nodes and guests share. Every step can be run again.
# The caller sets: unit, login_user, login_keys, packages, own_packages, disks, netplan.

begin() {
	install -d -m 700 "$staged" "$active"
	# An interrupted `up` may have left a run behind.
	exec 9>"$staged/lock"
	flock 9
	set_login_keys
}

# finish comes after the disks are mounted, so that a package's data lands on them.
finish() {
	install_packages "${own_packages[@]}"
	put "$staged/netplan.yaml" 600 "$netplan"
	put "$staged/disks" 600 "$disks"
	sync --file-system "$staged"
	# The next resource takes this output, and so looks at the machine after every run.
	echo "staged at $(date --utc +%FT%T.%NZ)"
}

# Only keys that an earlier run added are removed.
set_login_keys() {
	local file ours=/var/lib/k3svm/login-keys wanted
	file=$(getent passwd "$login_user" | cut -d: -f6)/.ssh/authorized_keys
	wanted=$(printf '%s\n' "${login_keys[@]}")
	touch "$ours"
	printf '%s\n' "$wanted" >>"$ours"
	install -m 600 -o "$login_user" -g "$(id -g "$login_user")" /dev/null "$file.new"
	{ grep -vxFf "$ours" "$file" && printf '%s\n' "$wanted"; } >"$file.new"
	sync "$file.new"
	mv -f "$file.new" "$file"
	printf '%s\n' "$wanted" >"$ours"
}

# rescan DISK makes the kernel notice a SCSI disk's new size.
rescan() {
	local control=/sys/class/block/${1##*/}/device/rescan
	[[ ! -w $control ]] || echo 1 >"$control"
}

# grow_filesystem DEVICE FOLDER
grow_filesystem() {
	local output
	case $(findmnt --noheadings --first-only --output FSTYPE "$2") in
	ext4) output=$(resize2fs "$1" 2>&1) || fail "$output" ;;
	xfs) xfs_growfs "$2" >/dev/null ;;
	btrfs) btrfs filesystem resize max "$2" >/dev/null ;;
	esac
}

grow_root() {
	local device number disk output
	device=$(findmnt --noheadings --nofsroot --output SOURCE /)
	number=/sys/class/block/${device##*/}/partition
	[[ -b $device && -e $number ]] || return 0
	disk=$(lsblk --nodeps --noheadings --paths --output PKNAME "$device")
	rescan "$disk"
	output=$(growpart "$disk" "$(<"$number")" 2>&1) || [[ $output == *NOCHANGE* ]] || fail "$output"
	grow_filesystem "$device" /
}

prepare_disks() {
	local name folder device signatures
	while read -r name folder; do
		[[ -n $name ]] || continue
		device=$(device_of "$name")
		rescan "$device"
		signatures=$(wipefs --noheadings "$device")
		if [[ -z $signatures ]]; then
			echo "formatting disk $name"
			mkfs.ext4 -q -m 1 -L "${name:0:16}" "$device" </dev/null
		fi
		if ! mountpoint -q "$folder" && ! is_empty "$folder"; then
			# Mounting would hide those files. On a node that runs, the Node resource moves them onto the disk.
			[[ -n $unit ]] || fail "$folder holds files, which disk $name would hide. Move them away, run \`pulumi up\`, and move them back."
			! is_installed || continue
		fi
		mount_disk "$name" "$device" "$folder"
		grow_filesystem "$device" "$folder"
	done <<<"$disks"
}
