#!/bin/bash
# Usage: launch.sh DIR ROOT SEED CGROUP...
# Runs in a mount namespace of its own, so that every mount ends with the guest.
set -euo pipefail
dir=$1 root=$2 seed=$3
shift 3

for cgroup; do echo $$ >"$cgroup/cgroup.procs"; done

binds=()
if [ -n "$seed" ]; then binds+=("--bind-ro=$(realpath "$seed"):/var/lib/cloud/seed/nocloud"); fi

mount --bind -o ro "$root" "$dir/base"
cd "$dir"
mount -t overlay overlay -o lowerdir=layer:base,upperdir=upper,workdir=work root
mount --mkdir -t tmpfs tmpfs /run/systemd

# Setting the clock, loading modules and swapping stay out of reach: they would hit the host.
exec env SYSTEMD_NSPAWN_LOCK=0 systemd-nspawn --quiet --directory=root --machine=localhost \
	--register=no --keep-unit --console=pipe --settings=no --link-journal=no \
	--resolv-conf=off --timezone=off --private-network \
	--capability=CAP_IPC_LOCK --system-call-filter='@keyring bpf' \
	"${binds[@]}" /usr/local/lib/lab-vm/init
