#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages that the lab and the linters need, if any are missing.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

# Two are left out on purpose. libvirt-daemon-system would start a libvirtd and a network on
# this machine, and cloud-init could reconfigure it at its next boot: the lab runs the guests' copy.
packages=(
  libvirt-daemon libvirt-daemon-driver-qemu libvirt-clients qemu-system-x86 qemu-utils ovmf
  dnsmasq-base iptables iproute2 systemd-container
  mmdebstrap debian-archive-keyring fdisk e2fsprogs grub-common grub-pc-bin
  ansible-core openssh-client libarchive-tools shellcheck curl ca-certificates jq procps
)

have dpkg-query || die "The lab needs Debian or Ubuntu, with these packages: ${packages[*]}"

installed=$(dpkg-query --show --showformat '${db:Status-Status} ${Package}\n' "${packages[@]}" 2>/dev/null || true)
missing=()
for package in "${packages[@]}"; do
  grep -qxF "installed $package" <<<"$installed" || missing+=("$package")
done
[ ${#missing[@]} -gt 0 ] || exit 0

say "Installing ${missing[*]}"
as_root apt-get -qq update >&2
as_root env DEBIAN_FRONTEND=noninteractive \
  apt-get -qq -o DPkg::Lock::Timeout=600 install --no-install-recommends "${missing[@]}" >&2
