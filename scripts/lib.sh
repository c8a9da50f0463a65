# shellcheck shell=bash
# Shared by the scripts that fill the cache. Source it; don't run it.

set -euo pipefail
shopt -s inherit_errexit 2>/dev/null || true

repo=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
cache=${K3SVM_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/k3svm}
export K3SVM_CACHE=$cache

say() { echo "$*" >&2; }
die() { say "$*"; exit 1; }
have() { command -v "$1" >/dev/null; }

as_root() {
  if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

sha256() {
  if have sha256sum; then sha256sum "$@"; else shasum -a 256 "$@"; fi
}

# key PATH... prints a short hash of the names and contents of the checkout's files there.
key() {
  local files=() file
  cd "$repo"
  while IFS= read -r file; do files+=("$file"); done < <(find "$@" -type f | LC_ALL=C sort)
  sha256 "${files[@]}" | sha256 | cut -c1-12
}

# once DIR WHAT COMMAND... makes DIR unless it is there. COMMAND fills the folder $out,
# which takes DIR's name only when it is complete, so an interrupted build leaves no half.
once() {
  local dir=$1 what=$2
  shift 2
  out=$dir.partial
  [ ! -d "$dir" ] || return 0
  mkdir -p "$(dirname "$dir")"
  (
    if have flock; then
      flock -n 9 || { say "Waiting for another build of $what"; flock -w 3600 9; }
    fi
    [ ! -d "$dir" ] || exit 0
    say "Preparing $what"
    rm -rf "$out" 2>/dev/null || as_root rm -rf "$out"
    mkdir "$out"
    "$@" >&2 9>&-
    mv "$out" "$dir"
  ) 9>"$dir.lock"
}
