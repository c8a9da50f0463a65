#!/usr/bin/env bash
# local.sh up|down builds or destroys Pulumi.dev.yaml on this computer, with no account.
# The state, the passphrase and the stack's salt stay in .local, which git ignores.
# shellcheck source=scripts/lib.sh
. "$(dirname "$0")/lib.sh"

dir=$repo/.local
export PULUMI_BACKEND_URL=file://$dir PULUMI_CONFIG_PASSPHRASE_FILE=$dir/passphrase PULUMI_SKIP_UPDATE_CHECK=true
unset PULUMI_CONFIG_PASSPHRASE
# The Go host that tool.sh builds ignores the project's buildTarget, and would link the program at every run.
have pulumi || export PULUMI_GO_USE_RUN=true

is_built() { grep -qs k3svm:index:Plan "$dir/.pulumi/stacks/site/dev.json"; }

check_needs() {
  "$repo/bin/k3svm" doctor --new "$repo/Pulumi.dev.yaml" ||
    die $'\nThis computer lacks what is listed above, so nothing was made.\n"make demo" shows the same stack with no KVM, libvirt or internet.'
}

# Pulumi writes its salt into the stack file, so it gets a project of its own around a copy.
open_project() {
  local pulumi salt=
  pulumi=$("$repo/scripts/tool.sh" pulumi)
  PATH=$(dirname "$pulumi"):$PATH
  umask 077
  mkdir -p "$dir"
  cd "$dir"
  [ -s passphrase ] || head -c 32 /dev/urandom | base64 >passphrase
  { sed 's|path: \./|path: ../|' ../Pulumi.yaml && echo 'main: ..'; } >Pulumi.yaml
  pulumi stack select --create dev
  salt=$(grep -s '^encryptionsalt:' Pulumi.dev.yaml || true)
  { echo "# A copy that make up rewrites. Edit ../Pulumi.dev.yaml." && echo "$salt" && grep -v '^encryptionsalt:' ../Pulumi.dev.yaml; } >Pulumi.dev.yaml
  printf 'export %s=%q\n' PULUMI_BACKEND_URL "$PULUMI_BACKEND_URL" PULUMI_CONFIG_PASSPHRASE_FILE "$dir/passphrase" KUBECONFIG "$dir/kubeconfig" >"$dir/env"
  # shellcheck disable=SC2016
  printf 'export PATH=%q:%q:"$PATH"\n' "$repo/bin" "$(dirname "$pulumi")" >>"$dir/env"
}

# At a terminal Pulumi asks, but for the first build, which can harm nothing.
approval=()
if [ ! -t 0 ] || ! is_built; then approval=(--yes); fi

case ${1:-} in
up)
  is_built || check_needs
  open_project
  pulumi up --suppress-outputs ${approval[@]+"${approval[@]}"}
  for output in kubeconfig ssh_private_key known_hosts ansible_inventory; do
    pulumi stack output --show-secrets "$output" >"$dir/$output"
  done
  chmod -R go= "$dir"
  say $'\nThe cluster is up. Its kubeconfig, SSH key and inventory are in .local:\n  . .local/env && kubectl get nodes'
  ;;
down)
  is_built || { say "There is nothing to destroy."; exit; }
  open_project
  pulumi destroy --suppress-outputs ${approval[@]+"${approval[@]}"}
  rm -f kubeconfig ssh_private_key known_hosts ansible_inventory
  chmod -R go= "$dir"
  ;;
*) die "usage: $0 up|down" ;;
esac
