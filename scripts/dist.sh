#!/usr/bin/env bash
# Builds the release archives and their SHA256SUMS.
# PLATFORMS picks some, as in PLATFORMS=linux/amd64. VERSION names the release, and DIST the folder.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

version=${VERSION:-$(sed -n 's/^var Version = "\(.*\)"$/\1/p' "$repo/internal/version/version.go")}
version=${version#v}
[[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || die "VERSION is '$version'. Pulumi needs one such as 1.2.3 or 1.2.3-rc.1."
read -r -a platforms <<<"${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64}"
for platform in "${platforms[@]}"; do
  [[ $platform =~ ^(linux|darwin)/(amd64|arm64)$ ]] || die "PLATFORMS has '$platform'. Choose from linux/amd64, linux/arm64, darwin/amd64 and darwin/arm64."
done

dist=${DIST:-$repo/dist}
mkdir -p "$dist"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
umask 022

# Unpacked by root, the files must not belong to the id of whoever built them.
ownership=(--uid 0 --gid 0)
if [[ $(tar --version) == *GNU* ]]; then ownership=(--owner 0 --group 0 --sort name); fi

for platform in "${platforms[@]}"; do
  name=k3svm-$version-${platform/\//-}
  say "Building $name"
  mkdir "$stage/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} go -C "$repo" build -trimpath \
    -ldflags "-s -w -X github.com/k3svm/k3svm/internal/version.Version=$version" \
    -o "$stage/$name/" ./cmd/k3svm ./cmd/pulumi-resource-k3svm
  cp -R "$repo"/{LICENSE,README.md,CHANGELOG.md,docs} "$stage/$name"
  COPYFILE_DISABLE=1 tar "${ownership[@]}" -C "$stage" -czf "$stage/$name.tar.gz" "$name"
  mv "$stage/$name.tar.gz" "$dist"
  rm -r "${stage:?}/$name"
done

cd "$dist"
shopt -s nullglob
sha256 "k3svm-$version"-{darwin,linux}-*.tar.gz | tee SHA256SUMS
