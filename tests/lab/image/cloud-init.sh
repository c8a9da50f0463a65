#!/bin/sh
# The lab's `cloud-init`: the guests' own copy, so that it need not be installed on this machine.
set -eu
if [ "${1:-}" != schema ]; then
  echo "The lab offers only 'cloud-init schema'." >&2
  exit 2
fi
root=$K3SVM_LAB_GUEST_ROOT
lib=$root/usr/lib/x86_64-linux-gnu
PYTHONHOME=$root/usr PYTHONPATH=$root/usr/lib/python3/dist-packages \
  exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" "$root/usr/bin/python3.11" -B -s "$root/usr/bin/cloud-init" "$@"
