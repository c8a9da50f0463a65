# shellcheck shell=bash disable=SC2154
# Makes a machine fit to be a node. The caller also sets: mac, keepalived, service, config, registries, authorities.

bootstrap_node() {
	begin
	install_packages "${packages[@]}"
	set_up_kernel
	protect_from_daemons
	grow_root
	prepare_disks
	stage
	finish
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

protect_from_daemons() {
	# A restart of networkd would otherwise delete Cilium's routes and rules.
	put /etc/systemd/networkd.conf.d/k3svm.conf 644 $'[Network]\nManageForeignRoutes=no\nManageForeignRoutingPolicyRules=no\n'
	# multipathd would otherwise claim Longhorn's volumes, and the data disks.
	if [[ ! -e /etc/multipath/conf.d/k3svm.conf ]]; then
		put /etc/multipath/conf.d/k3svm.conf 644 $'blacklist {\n  devnode "^sd[a-z0-9]+"\n}\n'
		! systemctl --quiet is-active multipathd || systemctl restart multipathd
	fi
}

stage() {
	local interface
	interface=$(ip -oneline link | awk -F': ' -v mac="$mac" 'index($0, "link/ether " mac) { sub(/@.*/, "", $2); print $2; exit }')
	[[ -n $interface ]] || fail "No network card has the address $mac."
	put "$staged/config.yaml" 600 "$config"
	put "$staged/k3s.service" 600 "$service"
	put "$staged/keepalived.conf" 600 "${keepalived//@INTERFACE@/$interface}"
	put "$staged/registries.yaml" 600 "$registries"
	set -- "${authorities[@]}"
	while (($#)); do
		put "$1" 644 "$2"
		shift 2
	done
}
