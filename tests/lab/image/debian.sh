#!/usr/bin/env bash
# debian.sh ROOT installs Debian 12 in ROOT. It is the only step of the image that downloads.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)

if [ "$1" != --downloads ]; then
  # In a mount namespace, so that an interrupted run leaves nothing mounted.
  exec unshare --mount mmdebstrap --quiet --mode=root --variant=minbase --architectures=amd64 \
    --include="$(xargs <"$here/packages.txt")" \
    --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' \
    --customize-hook="'$here/debian.sh' --downloads \"\$1\"" \
    bookworm "$1"
fi

root=$2
export APT_CONFIG=$MMDEBSTRAP_APT_CONFIG
mkdir -p "$root/srv/apt"
cd "$root/srv/apt"

# The kernel is unpacked rather than installed, which would bring a full-size initramfs.
kernel=$(apt-cache depends linux-image-cloud-amd64 | awk '/Depends: linux-image/ {print $2}')
apt-get -qq -o APT::Sandbox::User=root download "$kernel" keepalived
dpkg-deb --fsys-tarfile linux-image-*.deb | tar -x --keep-directory-symlink -C "$root"
rm linux-image-*.deb

# keepalived waits in a repository for the product to install it.
mv keepalived_*.deb keepalived.deb
{
  dpkg-deb --field keepalived.deb
  echo "Filename: ./keepalived.deb"
  echo "Size: $(stat -c %s keepalived.deb)"
  echo "SHA256: $(sha256sum keepalived.deb | cut -d' ' -f1)"
} >Packages
printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" \
  "$(sha256sum Packages | cut -d' ' -f1)" "$(stat -c %s Packages)" >Release
