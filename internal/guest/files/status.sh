# shellcheck shell=bash disable=SC2154
# What `k3svm status` asks of a machine. It changes nothing.

# system_facts SNAPSHOT_FOLDER prints one `name value` a line. The folder is empty for k3s's default.
system_facts() {
	local folder=${1:-$data/server/db/snapshots} newest
	# shellcheck disable=SC1091
	(. /etc/os-release && echo "os $ID ${VERSION_ID:-}")
	[[ ! -e /run/reboot-required ]] || echo reboot-required
	# A guest has no unit. A node's own facts have these.
	[[ -n $unit || ! -e $staged/disks ]] || machine_facts
	if [[ -d $folder ]]; then
		newest=$(find "$folder" -maxdepth 1 -type f -size +0 ! -name '*.part' -printf '%Ts\n' | sort -n | tail -n 1)
		[[ -z $newest ]] || echo "snapshot $newest"
	fi
}
