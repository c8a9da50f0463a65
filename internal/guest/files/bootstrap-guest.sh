# shellcheck shell=bash disable=SC2154
# Sets up a guest. The caller also sets: host_name, upgrade.

bootstrap_vm() {
	begin
	install_packages "${packages[@]}"
	set_hostname
	start_agent
	grow_root
	prepare_disks
	upgrade_once
	finish
}

# Proxmox itself gives a container its network and its disk, and a new name only at its next start.
bootstrap_lxc() {
	begin
	install_packages "${packages[@]}"
	set_hostname
	upgrade_once
	finish
}

set_hostname() {
	[[ $(</etc/hostname) != "$host_name" ]] || return 0
	sed -i "s/^127\.0\.1\.1\s.*/127.0.1.1 $host_name/" /etc/hosts
	hostname "$host_name"
	put /etc/hostname 644 "$host_name"$'\n'
}

upgrade_once() {
	local done=/var/lib/k3svm/upgraded
	if [[ -z $upgrade ]]; then
		rm -f "$done"
	elif [[ ! -e $done ]]; then
		run_apt --with-new-pkgs upgrade
		touch "$done"
	fi
}
