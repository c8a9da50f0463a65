# shellcheck shell=bash disable=SC2154
# Joins a node to a tailnet, and takes it out again.

# These record what k3svm did. Another's Tailscale is not upgraded, and another's login is not touched.
our_install=/var/lib/k3svm/tailscale-installed
our_login=/var/lib/k3svm/tailscale-joined

# wants_tailscale VERSION
wants_tailscale() {
	install -d -m 700 "$staged"
	if [[ -e $our_install ]]; then
		[[ $(<"$our_install") == "$1" ]] || echo yes
	else
		command -v tailscaled >/dev/null || echo yes
	fi
}

# install_tailscale VERSION SHA256 unpacks the staged archive.
install_tailscale() {
	local unpacked=$staged/tailscale
	has_sum "$staged/tailscale.tgz" "$2" || fail "Tailscale's archive lacks its checksum after it was sent."
	put "$our_install" 600 ''
	mkdir -p "$unpacked"
	tar --extract --gzip --no-same-owner --strip-components 1 --file "$staged/tailscale.tgz" --directory "$unpacked"
	install -m 755 "$unpacked/tailscale" /usr/bin
	install -m 755 "$unpacked/tailscaled" /usr/sbin
	install -m 644 "$unpacked/systemd/tailscaled.service" /etc/systemd/system
	[[ -e /etc/default/tailscaled ]] || install -m 644 "$unpacked/systemd/tailscaled.defaults" /etc/default/tailscaled
	systemctl daemon-reload
	systemctl try-restart tailscaled
	rm -rf "$unpacked" "$staged/tailscale.tgz"
	put "$our_install" 600 "$1"
}

tailnet_status() {
	systemctl --quiet enable --now tailscaled
	tailscale status --json
}

# join_tailnet KEY FLAG... logs in with the key. Without one, it changes the flags of a node that is logged in.
join_tailnet() {
	local key=/run/k3svm-tailscale-key flags=("${@:2}")
	if [[ -n $1 ]]; then
		trap 'rm -f /run/k3svm-tailscale-key' EXIT
		put "$key" 600 "$1"
		flags+=("--auth-key=file:$key")
		touch "$our_login"
	fi
	[[ -e $our_login ]] || fail "Tailscale is already logged in here, and not by k3svm. Run \`tailscale logout\` on this node."
	tailscale up "${flags[@]}" >&2
}

leave_tailnet() {
	[[ -e $our_login ]] || return 0
	timeout 60 tailscale logout
	rm -f "$our_login"
	[[ ! -e $our_install ]] || systemctl --quiet disable --now tailscaled
}
