#!/usr/bin/env bash
# Builds what the lab lacks, and prints a line for each of its files: the path in the lab's
# folder, a tab, and the path in the cache. Arguments name the parts; the default is all
# but those in $K3SVM_LAB_WITHOUT.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

lab=$cache/lab
image=tests/lab/image
k3s_versions=(v1.36.5+k3s1 v1.37.1+k3s1)
PATH=$PATH:/usr/sbin:/sbin
cd "$repo"
umask 022

provide() { printf '%s\t%s\n' "$1" "$2"; }

# provide_all FOLDER DIR provides each file below DIR at the same path below FOLDER.
provide_all() { find "$2" -type f -printf "$1/%P\t%p\n"; }

# build NAME KEY WHAT COMMAND... sets $dir to the cache's folder for this KEY, made if missing.
# Older builds go after a day without use, since a running lab may still be reading one.
build() {
  dir=$lab/$1/$2
  if [ ! -d "$dir" ] && [ -d "$lab/$1" ]; then
    as_root find "$lab/$1" -mindepth 1 -maxdepth 1 -mtime +0 -exec rm -rf --one-file-system {} +
  fi
  once "$dir" "${@:3}"
  touch "$dir"
}

part_tools() {
  local name path
  for name in pulumi pulumi-language-yaml kubectl helm; do
    path=$(scripts/tool.sh "$name")
    provide "bin/$name" "$path"
  done
  path=$(dirname "$(realpath "$(scripts/tool.sh pulumi)")")/pulumi-language-go
  if [ -x "$path" ]; then provide bin/pulumi-language-go "$path"; fi
}

go_build() { go -C "$1" build -ldflags '-s -w' -o "$out/$2" .; }

# plugin NAME VERSION MODULE installs the module's program where the SDK of VERSION looks.
plugin() {
  build "plugin-$1" "$(key "$3")" "the $1 provider" go_build "$3" "pulumi-resource-$1"
  provide_all "home/.pulumi/plugins/resource-$1-$2" "$dir"
}

part_kubernetes() { plugin kubernetes v4.32.0 tests/tools/pulumi-resource-kubernetes; }
part_command() { plugin command v1.2.1 tests/standins/command; }

install_debian() { as_root "$image/debian.sh" "$out/root"; }
configure_root() { as_root "$image/root.sh" "$1" "$2" "$out/root"; }
make_disk() { as_root "$image/disk.sh" "$1" "$out"; }

part_image() {
  local kubernetes root_key
  kubernetes=$(dirname "$(scripts/tool.sh kubelet)")
  root_key=$(key $image/{debian.sh,packages.txt,root.sh,files})-$(basename "${kubernetes%/bin}")

  build debian "$(key $image/{debian.sh,packages.txt})" "Debian 12 for the guests" install_debian
  build root "$root_key" "the guests' root" configure_root "$dir/root" "$kubernetes"
  provide guest-root "$dir/root"
  if [ "$(readlink "$lab/guest-root")" != "$dir/root" ]; then ln -sfn "$dir/root" "$lab/guest-root"; fi

  build disk "$root_key-$(key $image/disk.sh)" "the guests' disk image" make_disk "$dir/root"
  provide_all mirror/images "$dir"
  provide bin/cloud-init "$repo/$image/cloud-init.sh"
}

release_k3s() {
  local version asset bundle=k3s-airgap-images-amd64.tar.zst
  for version in "${k3s_versions[@]}"; do
    mkdir "$out/$version"
    CGO_ENABLED=0 go -C tests/standins/k3s build -ldflags "-s -w -X main.version=$version" -o "$out/$version/k3s" .
    CGO_ENABLED=0 go -C tests/standins/k3s run ./cmd/bundle >"$out/$version/$bundle"
    {
      # A release lists these too, and their names begin like the binary's.
      for asset in k3s-airgap-images-amd64.tar{,.gz}; do
        echo "$(sha256sum <<<"$version/$asset" | cut -d' ' -f1)  $asset"
      done
      (cd "$out/$version" && sha256sum "$bundle" k3s)
    } >"$out/$version/sha256sum-amd64.txt"
  done
}

part_k3s() {
  build k3s "$(key tests/standins/k3s scripts/lab-files.sh)" "the k3s stand-in" release_k3s
  provide_all mirror/k3s "$dir"
}

package_charts() {
  local helm
  helm=$(scripts/tool.sh helm)
  "$helm" package tests/standins/cilium tests/standins/charts/*/ --destination "$out" >/dev/null
  "$helm" package tests/standins/charts/hello --version 1.1.0 --destination "$out" >/dev/null
  "$helm" repo index "$out"
}

part_charts() {
  build charts "$(key tests/standins/{cilium,charts} scripts/lab-files.sh)" "the stand-in charts" package_charts
  provide_all mirror/charts "$dir"
}

release_tailscale() {
  local name=tailscale_1.102.5_amd64
  tar -czf "$out/$name.tgz" -C tests/standins/tailscale --owner=0 --group=0 --transform "s/^release/$name/" release
  sha256sum <"$out/$name.tgz" | cut -d' ' -f1 | tr -d '\n' >"$out/$name.tgz.sha256"
}

part_tailscale() {
  build tailscale "$(key tests/standins/tailscale/release scripts/lab-files.sh)" "the Tailscale stand-in" release_tailscale
  provide_all mirror/tailscale "$dir"
}

join_gateway_api() {
  local version source file
  go -C tests/tools/gateway-api mod download sigs.k8s.io/gateway-api
  read -r version source < <(go -C tests/tools/gateway-api list -m -f '{{.Version}} {{.Dir}}' sigs.k8s.io/gateway-api)
  mkdir "$out/$version"
  for file in "$source"/config/crd/standard/*.yaml; do
    printf -- '---\n#\n# %s\n#\n' "${file#"$source"/}"
    cat "$file"
  done >"$out/$version/standard-install.yaml"
}

part_gateway_api() {
  build gateway-api "$(key tests/tools/gateway-api)" "the Gateway API's CRDs" join_gateway_api
  provide_all mirror/gateway-api "$dir"
}

# Pulumi compiles the program inside the lab, where nothing can be downloaded.
fetch_modules() {
  cp go.mod go.sum "$out"
  go -C "$out" mod download
}

part_modules() { build modules "$(key go.mod go.sum)" "the program's Go modules" fetch_modules; }

[ $# -gt 0 ] || set -- image tools modules kubernetes command k3s charts tailscale gateway-api
for part; do
  [[ " ${K3SVM_LAB_WITHOUT:-} " == *" $part "* ]] || "part_${part//-/_}"
done
