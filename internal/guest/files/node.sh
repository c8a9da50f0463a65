# shellcheck shell=bash disable=SC2154
# The steps with which the provider starts, restarts and removes a node. Every step can be run again.

data=/var/lib/rancher/k3s
drop_in=/etc/rancher/k3s/config.yaml.d/00-k3svm-membership.yaml
no_restart=/run/systemd/system/$unit.service.d/leaving.conf

# facts prints one `name value` a line.
facts() {
	local file
	! is_installed || echo installed
	! systemctl --quiet is-active "$unit" || echo running
	[[ ! -d $data/server/db/etcd/member/wal ]] || echo etcd-data
	! grep -qs cluster-init "$drop_in" || echo founding
	[[ ! -e $active/interrupted ]] || echo interrupted
	[[ ! -e $active/version ]] || echo "version $(<"$active/version")"
	for file in config.yaml k3s.service keepalived.conf; do
		cmp -s "$staged/$file" "$active/$file" || echo new-config
	done
	cmp -s "$staged/netplan.yaml" "$active/netplan.yaml" || echo new-network
	[[ $(managed_mounts | sort) == "$(sort "$staged/disks")" ]] || echo new-disks
	# A kubelet's certificate is new at each start. A server's own are not, so they end first.
	for file in "$data"/{server/tls/serving-kube-apiserver,agent/client-kubelet}.crt; do
		if [[ -e $file ]]; then
			echo "certificate $(base64 -w0 "$file")"
			break
		fi
	done
	echo "boot $(</proc/sys/kernel/random/boot_id)"
}

# has_binary SHA256 finds the binary staged or installed, and leaves it staged.
has_binary() {
	if ! sha256sum --check --status <<<"$1  $staged/k3s" 2>/dev/null; then
		sha256sum --check --status <<<"$1  /usr/local/bin/k3s" 2>/dev/null || return 0
		cp /usr/local/bin/k3s "$staged/k3s"
	fi
	echo yes
}

stop_k3s() {
	touch "$active/interrupted"
	# Stopping keepalived first hands the API address on at once.
	[[ ! -e /etc/keepalived/keepalived.conf ]] || systemctl stop keepalived
	! is_installed || systemctl stop "$unit"
}

# activate stops k3s and puts what is staged in place.
activate() {
	local tool
	stop_k3s
	install -m 755 "$staged/k3s" /usr/local/bin/k3s.new
	mv -f /usr/local/bin/k3s.new /usr/local/bin/k3s
	for tool in kubectl crictl ctr; do
		command -v "$tool" >/dev/null || ln -sf k3s "/usr/local/bin/$tool"
	done
	install -D -m 600 "$staged/config.yaml" /etc/rancher/k3s/config.yaml
	cmp -s "$staged/netplan.yaml" "$active/netplan.yaml" || install -m 600 "$staged/netplan.yaml" /etc/netplan/50-cloud-init.yaml
	[[ ! -s $staged/keepalived.conf ]] || install -m 644 "$staged/keepalived.conf" /etc/keepalived/keepalived.conf
	move_data
	install -m 644 "$staged/k3s.service" "/etc/systemd/system/$unit.service"
	rm -f "$no_restart"
	sync --file-system /etc
	systemctl --quiet enable "$unit"
}

start_k3s() {
	systemctl start --no-block "$unit"
	[[ ! -e /etc/keepalived/keepalived.conf ]] || systemctl start --no-block keepalived
}

# await_start returns as soon as k3s is ready, or after a few seconds, and prints its state.
await_start() {
	timeout 5 systemctl start "$unit" 2>/dev/null || sleep 0.5
	systemctl show --property ActiveState --property NRestarts "$unit"
}

journal() { journalctl --unit "$unit" --lines 25 --no-pager --output cat | cut -c -300; }

# settle VERSION records that k3s has started well with what is staged.
settle() {
	cp "$staged"/{config.yaml,k3s.service,keepalived.conf,netplan.yaml} "$active"
	put "$active/version" 600 "$1"
	rm -f "$active/interrupted" "$staged/k3s" "$staged/snapshot"
	sync --file-system "$active"
}

# set_membership DROP_IN
set_membership() { put "$drop_in" 600 "$1"; }

uninstall() {
	stop_k3s
	rm -f "/etc/systemd/system/$unit.service"
	sync --file-system /etc
}

# prepare DROP_IN PASSWORD makes this machine a stranger to every cluster, ready to found or join one.
prepare() {
	uninstall
	if [[ -d $data/server/db/etcd ]]; then
		mv "$data/server/db/etcd" "$data/server/db/etcd-set-aside-$(date --utc +%Y%m%dT%H%M%S.%N)"
		# What a failed restore leaves must not push out the data from before it.
		find "$data/server/db" -maxdepth 1 -name 'etcd-set-aside-*' -ctime +7 -exec rm -rf {} +
	fi
	rm -rf "$data"/server/{tls,cred,token,db/reset-flag} "$data"/agent/{*.crt,*.key,*.kubeconfig,etc/k3s-*load-balancer.json}
	introduce "$@"
}

# introduce DROP_IN PASSWORD
introduce() {
	set_membership "$1"
	put /etc/rancher/node/password 600 "$2"
}

# seed_tls PATH CONTENT ... gives k3s our CAs before its first start.
seed_tls() {
	install -d -m 700 "$data/server" "$data/server/tls"
	while (($#)); do
		put "$data/server/tls/$1" 600 "$2"
		shift 2
	done
}

# begin_leaving keeps k3s from coming back once it stops: a removed member would join again.
begin_leaving() {
	is_installed || return 0
	put "$no_restart" 644 $'[Service]\nRestart=no\n'
	touch "$active/interrupted"
	systemctl --quiet disable "$unit"
	[[ ! -e /etc/keepalived/keepalived.conf ]] || systemctl stop keepalived
}

# move_data brings the mounts into line with the staged disks, with k3s stopped.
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

# take_snapshot FOLDER NAME prints the new file's path. k3s can exit well without having written one.
take_snapshot() {
	local started=$staged/snapshot-started
	touch "$started"
	k3s etcd-snapshot save --name "$2" --etcd-snapshot-dir "$1" --etcd-s3=false --etcd-snapshot-compress=false >&2
	find "$1" -name "$2-*" -type f -size +0 -newer "$started" | grep . || fail "k3s wrote no snapshot."
}

# save_snapshot NAME keeps a snapshot among k3s's own.
save_snapshot() {
	install -d -m 700 "$data/server/db/snapshots"
	take_snapshot "$data/server/db/snapshots" "$1"
}

# print_snapshot writes a new snapshot to standard output, and keeps no copy.
print_snapshot() {
	local folder file
	folder=$(mktemp -d -p "$staged")
	file=$(take_snapshot "$folder" k3svm)
	cat "$file"
	rm -rf "$folder"
}

# restore_snapshot makes this server the only member of a cluster with the staged snapshot's data.
restore_snapshot() {
	local log=/var/log/k3svm-restore.log
	activate
	k3s server --cluster-reset --cluster-reset-restore-path "$staged/snapshot" --etcd-s3=false >"$log" 2>&1 ||
		fail "k3s could not restore the snapshot:"$'\n'"$(tail -n 15 "$log" | cut -c -300)"
}
