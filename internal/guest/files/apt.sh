# shellcheck shell=bash disable=SC2154

# missing_packages NAME... prints those that are not installed.
missing_packages() {
	local installed package
	installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n')
	for package; do
		grep -qxF "installed $package" <<<"$installed" || echo "$package"
	done
}

install_packages() {
	local missing
	(($#)) || return 0
	mapfile -t missing < <(missing_packages "$@")
	((${#missing[@]} == 0)) || run_apt --no-install-recommends install "${missing[@]}"
}

start_agent() {
	[[ ! -e /dev/virtio-ports/org.qemu.guest_agent.0 || " ${packages[*]} " != *" qemu-guest-agent "* ]] || systemctl start --no-block qemu-guest-agent
}

# run_apt ARGUMENT... outlasts the other runs of apt that a first boot brings.
run_apt() {
	local log=/var/log/k3svm-apt.log deadline=$((SECONDS + 600)) failures=0
	echo "apt-get $*"
	export DEBIAN_FRONTEND=noninteractive NEEDRESTART_SUSPEND=1 LC_ALL=C
	# A node's two scripts run side by side, and share the log.
	exec 8>/run/lock/k3svm-apt
	flock 8
	# apt waits for dpkg's lock when asked to, but not for that of its lists.
	until {
		apt-get -q -o APT::Update::Error-Mode=any update &&
			apt-get -qy -o DPkg::Lock::Timeout=600 -o DPkg::Options::=--force-confdef -o DPkg::Options::=--force-confold "$@"
	} >"$log" 2>&1 8>&- 9>&-; do
		if grep -q 'dpkg was interrupted' "$log"; then
			dpkg --configure -a >>"$log" 2>&1 8>&- 9>&- || true
		fi
		grep -q 'Could not get lock' "$log" || failures=$((failures + 1))
		((SECONDS < deadline && failures < 5)) || fail "apt-get $* failed:"$'\n'"$(tail -n 15 "$log")"
		sleep 2
	done
	exec 8>&-
}
