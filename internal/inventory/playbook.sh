# shellcheck shell=bash

# play PLAYBOOK INVENTORY KNOWN_HOSTS PRIVATE_KEY keeps its files in a folder that only this user can read.
play() {
	folder=$(mktemp -d)
	trap 'rm -rf "$folder"' EXIT
	printf %s "$2" >"$folder/inventory.yaml"
	printf %s "$3" >"$folder/known_hosts"
	(umask 077 && printf %s "$4" >"$folder/key")
	ANSIBLE_HOST_KEY_CHECKING=True ANSIBLE_INVENTORY_UNPARSED_FAILED=True ansible-playbook \
		--inventory "$folder/inventory.yaml" --private-key "$folder/key" \
		--ssh-common-args "-o StrictHostKeyChecking=yes -o IdentitiesOnly=yes -o 'UserKnownHostsFile=\"$folder/known_hosts\"'" -- "$1"
}
