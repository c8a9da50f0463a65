# shellcheck shell=bash

finish_first_boot() {
	[[ ! -e /etc/cloud/cloud-init.disabled ]] || return 0
	until [[ -e /var/lib/cloud/instance/boot-finished ]]; do sleep 0.1; done
	# The seed is about to be ejected. Without it, cloud-init would fall back to DHCP and new host keys.
	touch /etc/cloud/cloud-init.disabled
	sync --file-system /etc
}

# adopt USER CLIENT_KEY HOST_KEY HOST_PUBLIC_KEY. The host key goes in last: until then, root's login is the way back.
adopt() {
	local home
	install_packages sudo
	id "$1" &>/dev/null || useradd --create-home --shell /bin/bash "$1"
	home=$(getent passwd "$1" | cut -d: -f6)
	put "$home/.ssh/authorized_keys" 600 "$2 k3svm"$'\n'
	chmod 700 "$home/.ssh"
	chown -R "$1:" "$home/.ssh"
	put /etc/sudoers.d/k3svm 440 "$1 ALL=(ALL) NOPASSWD:ALL"$'\n'
	put /etc/ssh/sshd_config.d/00-k3svm.conf 644 $'PasswordAuthentication no\n'
	put /etc/ssh/ssh_host_ed25519_key 600 "$3"
	put /etc/ssh/ssh_host_ed25519_key.pub 644 "$4"$'\n'
	systemctl try-restart ssh.service
}

# close_root CLIENT_KEY ends a container's first boot.
close_root() {
	local file=/root/.ssh/authorized_keys
	[[ ! -e $file ]] || put "$file" 600 "$(grep -vF "$1" "$file" || true)"$'\n'
}
