# shellcheck shell=bash
# Installs what a node's workloads need, and k3s itself doesn't. The caller sets: packages.

equip_node() {
	local name services=(iscsid)
	if [[ $(missing_packages chrony ntp ntpsec | wc -l) == 3 ]]; then
		packages+=(systemd-timesyncd)
		services+=(systemd-timesyncd)
	fi
	install_packages "${packages[@]}"
	for name in "${services[@]}"; do
		systemctl --quiet is-enabled "$name" || systemctl --quiet enable --no-reload "$name"
	done
	systemctl start --no-block "${services[@]}"
	start_agent
}
