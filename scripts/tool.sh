#!/usr/bin/env bash
# tool.sh NAME prints the path of a tool, first building or installing it in the cache if need be.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

kubernetes_version=1.34.3
helm_version=4.2.0
golangci_lint_version=2.12.2
yaml_module=github.com/pulumi/pulumi-yaml
tools=$cache/tools

platform() { echo "$(go env GOHOSTOS)$1$(go env GOHOSTARCH)"; }

conda() { micromamba create --yes --quiet --prefix "$out" --channel conda-forge "$@"; }

# download URL SUM_URL FILE
download() {
  local want
  curl -fsSL --retry 3 --max-time 900 -o "$3" "$1"
  want=$(curl -fsSL --retry 3 --max-time 60 "$2" | cut -d' ' -f1)
  [ "$(sha256 "$3" | cut -d' ' -f1)" = "$want" ] || die "$1 doesn't match its checksum"
}

kubernetes_release() {
  local name url
  mkdir "$out/bin"
  for name; do
    url=https://dl.k8s.io/release/v$kubernetes_version/bin/$(platform /)/$name
    download "$url" "$url.sha256" "$out/bin/$name"
    chmod +x "$out/bin/$name"
  done
}

install_kubectl() {
  if have micromamba; then
    conda "kubernetes-client=$kubernetes_version"
  else
    kubernetes_release kubectl
  fi
}

install_kubernetes() {
  if have micromamba; then
    conda kubernetes-{server,node,client}="$kubernetes_version"
  else
    kubernetes_release kube-apiserver kube-controller-manager kube-scheduler kubelet kubectl
  fi
}

install_helm() {
  if have micromamba; then
    conda "kubernetes-helm=$helm_version"
    return
  fi
  local url
  url=https://get.helm.sh/helm-v$helm_version-$(platform -).tar.gz
  download "$url" "$url.sha256sum" "$out/helm.tar.gz"
  mkdir "$out/bin"
  tar -xzf "$out/helm.tar.gz" -C "$out/bin" --strip-components=1 "$(platform -)/helm"
  rm "$out/helm.tar.gz"
}

install_golangci_lint() {
  if have micromamba; then
    conda "golangci-lint=$golangci_lint_version"
  else
    GOBIN=$out/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_lint_version"
  fi
}

# pinned TOOL MODULE prints the version of MODULE that tests/tools/TOOL requires.
pinned() { awk -v module="$2" '{sub(/^require /, "")} $1 == module {print $2}' "$repo/tests/tools/$1/go.mod"; }

# The CLI finds its language host beside itself. Neither knows its version unless it is linked in.
build_pulumi() {
  local version=github.com/pulumi/pulumi/sdk/v3/go/common/version.Version
  go -C "$repo/tests/tools/pulumi" build -ldflags "-X $version=$cli_version" \
    -o "$out/bin/" github.com/pulumi/pulumi/pkg/v3/cmd/pulumi
  go -C "$repo/tests/tools/pulumi-language-go" build -ldflags "-X $version=$host_version" \
    -o "$out/bin/" github.com/pulumi/pulumi/sdk/v3/go/pulumi-language-go
}

# It doesn't compile against the CLI's release. Its module pins what the Kubernetes provider's does, to share that build.
build_yaml_host() {
  go -C "$repo/tests/tools/pulumi/yaml" build -ldflags "-s -w -X $yaml_module/pkg/version.Version=$host_version" \
    -o "$out/bin/" "$yaml_module/cmd/pulumi-language-yaml"
}

name=${1:-}
case $name in
pulumi)
  if command -v pulumi; then exit; fi
  cli_version=$(pinned pulumi github.com/pulumi/pulumi/pkg/v3)
  host_version=$(pinned pulumi-language-go github.com/pulumi/pulumi/sdk/v3)
  dir=$tools/pulumi-$cli_version-$host_version
  once "$dir" "Pulumi $cli_version from source (about 5 minutes; an installed pulumi is used instead)" build_pulumi
  ;;
pulumi-language-yaml)
  if have pulumi; then
    path=$(dirname "$(realpath "$(command -v pulumi)")")/$name
    if [ -x "$path" ]; then echo "$path" && exit; fi
  fi
  host_version=$(pinned pulumi/yaml "$yaml_module")
  dir=$tools/$name-$host_version
  once "$dir" "Pulumi YAML $host_version from source" build_yaml_host
  ;;
kubectl)
  dir=$tools/kubectl-$kubernetes_version
  once "$dir" "kubectl $kubernetes_version" install_kubectl
  ;;
kube-apiserver | kube-controller-manager | kube-scheduler | kubelet)
  dir=$tools/kubernetes-$kubernetes_version
  once "$dir" "Kubernetes $kubernetes_version" install_kubernetes
  ;;
helm)
  dir=$tools/helm-$helm_version
  once "$dir" "Helm $helm_version" install_helm
  ;;
golangci-lint)
  dir=$tools/golangci-lint-$golangci_lint_version
  once "$dir" "golangci-lint $golangci_lint_version" install_golangci_lint
  ;;
*)
  die "usage: $0 pulumi|pulumi-language-yaml|kubectl|helm|golangci-lint|kube-apiserver|kube-controller-manager|kube-scheduler|kubelet"
  ;;
esac
echo "$dir/bin/$name"
