# shellcheck shell=bash disable=SC2154
# Makes a machine fit to be a node. Every step can be run again.
# The caller sets: unit, login_user, login_keys, packages, mac, disks, netplan, keepalived, service, config.

bootstrap() {
	install -d -m 700 "$staged" "$active"
	# An interrupted `up` may have left a run behind.
	exec 9>"$staged/lock"
	flock 9
	set_login_keys
	install_packages
	set_up_kernel
	set_up_services
	grow_root
	prepare_disks
	stage
	# The Node resource takes this output, and so looks at the machine after every run.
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

install_packages() {
	local installed package missing=() log=/var/log/k3svm-apt.log deadline=$((SECONDS + 600)) failures=0
	installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
	grep -qxE 'installed (chrony|ntp|ntpsec)' <<<"$installed" || packages+=(systemd-timesyncd)
	for package in "${packages[@]}"; do
		grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
	done
	((${#missing[@]})) || return 0
	echo "installing ${missing[*]}"
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C
	# apt waits for dpkg's lock when asked to, but not for that of its lists.
	until {
		apt-get -q -o APT::Update::Error-Mode=any update &&
			apt-get -qy -o DPkg::Lock::Timeout=600 --no-install-recommends install "${missing[@]}"
	} >"$log" 2>&1 9>&-; do
		if grep -q 'dpkg was interrupted' "$log"; then
			dpkg --configure -a >>"$log" 2>&1 9>&- || true
		fi
		grep -q 'Could not get lock' "$log" || failures=$((failures + 1))
		((SECONDS < deadline && failures < 5)) || fail "Could not install ${missing[*]}:"$'\n'"$(tail -n 15 "$log")"
		sleep 2
	done
}

set_up_kernel() {
	local module
	put /etc/modules-load.d/k3svm.conf 644 $'overlay\nbr_netfilter\niscsi_tcp\ndm_crypt\n'
	modprobe --all overlay br_netfilter
	for module in iscsi_tcp dm_crypt; do
		modprobe "$module" || echo "this kernel lacks $module, which Longhorn needs"
	done
	put /etc/sysctl.d/90-k3svm.conf 644 $'net.ipv4.ip_forward=1\nfs.inotify.max_user_instances=8192\nfs.inotify.max_user_watches=524288\n'
	sysctl --quiet --load /etc/sysctl.d/90-k3svm.conf
	swapoff --all
	sed -i -E 's/^([^#]\S*\s+\S+\s+swap\s)/# \1/' /etc/fstab
}

set_up_services() {
	local name services=(iscsid)
	# A restart of networkd would otherwise delete Cilium's routes and rules.
	put /etc/systemd/networkd.conf.d/k3svm.conf 644 $'[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n'
	# multipathd would otherwise claim Longhorn's volumes, and the data disks.
	if [[ ! -e /etc/multipath/conf.d/k3svm.conf ]]; then
		put /etc/multipath/conf.d/k3svm.conf 644 $'blacklist {\n  devnode "^sd[a-z0-9]+"\n}\n'
		! systemctl --quiet is-active multipathd || systemctl restart multipathd
	fi
	[[ " ${packages[*]} " != *" systemd-timesyncd "* ]] || services+=(systemd-timesyncd)
	for name in "${services[@]}"; do
		systemctl --quiet is-enabled "$name" || systemctl --quiet enable --no-reload "$name"
	done
	[[ ! -e /dev/virtio-ports/org.qemu.guest_agent.0 || " ${packages[*]} " != *" qemu-guest-agent "* ]] || services+=(qemu-guest-agent)
	systemctl start --no-block "${services[@]}"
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
		# Mounting would hide what a running node keeps there. The Node resource moves it onto the disk.
		if is_installed && ! mountpoint -q "$folder" && ! is_empty "$folder"; then
			continue
		fi
		mount_disk "$name" "$device" "$folder"
		grow_filesystem "$device" "$folder"
	done <<<"$disks"
}

stage() {
	local interface
	interface=$(ip -oneline link | awk -F': ' -v mac="$mac" 'index($0, "link/ether " mac) { sub(/@.*/, "", $2); print $2; exit }')
	[[ -n $interface ]] || fail "No network card has the address $mac."
	put "$staged/config.yaml" 600 "$config"
	put "$staged/k3s.service" 600 "$service"
	put "$staged/keepalived.conf" 600 "${keepalived//@INTERFACE@/$interface}"
	put "$staged/netplan.yaml" 600 "$netplan"
	put "$staged/disks" 600 "$disks"
	sync --file-system "$staged"
}
