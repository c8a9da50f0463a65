# shellcheck shell=bash disable=SC2154
# The steps with which the provider starts, restarts and removes a node. Every step can be run again.

data=/var/lib/rancher/k3s
bundle=k3s-airgap-images-amd64.tar.zst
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
	for file in config.yaml registries.yaml k3s.service keepalived.conf; do
		cmp -s "$staged/$file" "$active/$file" || echo new-config
	done
	machine_facts
	# A kubelet's certificate is new at each start. A server's own are not, so they end first.
	for file in "$data"/{server/tls/serving-kube-apiserver,agent/client-kubelet}.crt; do
		if [[ -e $file ]]; then
			echo "certificate $(base64 -w0 "$file")"
			break
		fi
	done
	echo "boot $(</proc/sys/kernel/random/boot_id)"
}

# has_file NAME SHA256 says whether a download is staged, or is in place already.
has_file() {
	local placed
	if ! has_sum "$staged/$1" "$2"; then
		placed=$data/agent/images/$1
		[[ $1 != k3s ]] || placed=/usr/local/bin/k3s
		rm -f "$staged/$1"
		has_sum "$placed" "$2" || return 0
	fi
	echo yes
}

# control_keepalived ARGUMENT... allows for a new cluster, whose servers start while it is still being installed.
control_keepalived() {
	local no_such_unit=5
	[[ ! -e /etc/keepalived/keepalived.conf ]] || systemctl "$@" keepalived || (($? == no_such_unit))
}

stop_k3s() {
	touch "$active/interrupted"
	# keepalived hands the API address on at once, and then takes a second to exit.
	control_keepalived stop --no-block
	! is_installed || systemctl stop "$unit"
	control_keepalived stop
}

# activate stops k3s and puts what is staged in place.
activate() {
	local tool
	stop_k3s
	if [[ -e $staged/k3s ]]; then
		mv -f "$staged/k3s" /usr/local/bin/k3s.new
		chmod 755 /usr/local/bin/k3s.new
		mv -f /usr/local/bin/k3s.new /usr/local/bin/k3s
	fi
	for tool in kubectl crictl ctr; do
		command -v "$tool" >/dev/null || ln -sf k3s "/usr/local/bin/$tool"
	done
	install -D -m 600 "$staged/config.yaml" /etc/rancher/k3s/config.yaml
	activate_registries
	[[ ! -s $staged/keepalived.conf ]] || install -D -m 644 "$staged/keepalived.conf" /etc/keepalived/keepalived.conf
	activate_machine
	if [[ -e $staged/$bundle ]]; then
		mkdir -p "$data/agent/images"
		mv -f "$staged/$bundle" "$data/agent/images"
	fi
	install -m 644 "$staged/k3s.service" "/etc/systemd/system/$unit.service"
	rm -f "$no_restart"
	sync --file-system /etc
	systemctl --quiet enable "$unit"
}

# A registries.yaml that is the user's own is left alone, and set aside only when the stack has one.
activate_registries() {
	local file=/etc/rancher/k3s/registries.yaml ours=$active/has-registries
	if [[ -s $staged/registries.yaml ]]; then
		[[ -e $ours || ! -e $file ]] || mv "$file" "$file.before-k3svm"
		touch "$ours"
		install -m 600 "$staged/registries.yaml" "$file"
	elif [[ -e $ours ]]; then
		rm -f "$file" "$ours"
	fi
}

start_k3s() {
	systemctl start --no-block "$unit"
	control_keepalived start --no-block
}

# await_start returns as soon as k3s is ready, or after a few seconds, and prints its state.
await_start() {
	timeout 5 systemctl start "$unit" 2>/dev/null || sleep 0.5
	systemctl show --property ActiveState --property NRestarts "$unit"
}

journal() { journalctl --unit "$unit" --lines 25 --no-pager --output cat | cut -c -300; }

# settle VERSION records that k3s has started well with what is staged.
settle() {
	cp "$staged"/{config.yaml,registries.yaml,k3s.service,keepalived.conf} "$active"
	settle_machine
	put "$active/version" 600 "$1"
	rm -f "$active/interrupted" "$staged/snapshot"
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
	control_keepalived stop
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
