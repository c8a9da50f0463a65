# shellcheck shell=bash disable=SC2154
# Puts the staged network and disks in place, on a node or a guest.

machine_facts() {
	[[ ! -s $staged/netplan.yaml ]] || cmp -s "$staged/netplan.yaml" "$active/netplan.yaml" || echo new-network
	[[ $(managed_mounts | sort) == "$(sort "$staged/disks")" ]] || echo new-disks
}

# activate_machine takes effect at the next boot.
activate_machine() {
	[[ ! -s $staged/netplan.yaml ]] || cmp -s "$staged/netplan.yaml" "$active/netplan.yaml" ||
		install -m 600 "$staged/netplan.yaml" /etc/netplan/50-cloud-init.yaml
	move_data
	sync --file-system /etc
}

settle_machine() { cp "$staged/netplan.yaml" "$active"; }

# move_data brings the mounts into line with the staged disks. On a node, k3s is stopped.
move_data() {
	local name folder
	while read -r name folder; do
		grep -qxF "$name $folder" "$staged/disks" || release_disk "$name" "$folder"
	done < <(managed_mounts)
	while read -r name folder; do
		managed_mounts | grep -xF "$name $folder" >/dev/null || adopt_disk "$name" "$folder"
	done <"$staged/disks"
}

# adopt_disk NAME FOLDER moves a folder's content onto a new disk. Until fstab names the disk, the folder is the truth.
adopt_disk() {
	local device parent=/run/k3svm-parent target=/run/k3svm-disk
	device=$(device_of "$1")
	if ! mountpoint -q "$2" && ! is_empty "$2"; then
		mkdir -p "$target"
		mountpoint -q "$target" || mount "$device" "$target"
		find "$target" -mindepth 1 -maxdepth 1 ! -name lost+found -exec rm -rf {} +
		cp -ax "$2/." "$target"
		umount "$target"
	fi
	mount_disk "$1" "$device" "$2"
	# The old copy now lies hidden under the mount.
	mkdir -p "$parent"
	mount --bind --make-private "${2%/*}/" "$parent"
	rm -rf --one-file-system "${parent:?}/${2##*/}"/{*,.[!.]*}
	umount "$parent"
}

# release_disk NAME FOLDER stops using a disk. Only etcd's data is kept, on the OS disk.
release_disk() {
	if mountpoint -q "$2"; then
		if [[ $1 == etcd ]]; then
			rm -rf "$2.moving"
			cp -ax "$2" "$2.moving"
			sync --file-system "$2.moving"
		fi
		umount --lazy "$2"
	fi
	if [[ -d $2.moving ]]; then
		rm -rf --one-file-system "$2"
		mv "$2.moving" "$2"
	fi
	set_fstab "$1"
}
