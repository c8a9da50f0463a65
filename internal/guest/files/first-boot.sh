# shellcheck shell=bash

finish_first_boot() {
	[[ ! -e /etc/cloud/cloud-init.disabled ]] || return 0
	until [[ -e /var/lib/cloud/instance/boot-finished ]]; do sleep 0.1; done
	# The seed is about to be ejected. Without it, cloud-init would fall back to DHCP and new host keys.
	touch /etc/cloud/cloud-init.disabled
	sync --file-system /etc
}
