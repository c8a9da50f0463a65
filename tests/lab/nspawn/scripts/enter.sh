#!/bin/bash
# Usage: enter.sh PID COMMAND...
# Joins the cgroups of a guest's init as well as its namespaces, so that its device filter applies.
set -euo pipefail
pid=$1
shift

while IFS=: read -r _ controllers path; do
	hierarchy=/sys/fs/cgroup/${controllers#name=}
	if [ -z "$controllers" ] && [ -d /sys/fs/cgroup/unified ]; then hierarchy=/sys/fs/cgroup/unified; fi
	echo $$ >"$hierarchy$path/cgroup.procs"
done <"/proc/$pid/cgroup"

exec nsenter --target "$pid" --mount --uts --ipc --net --pid --cgroup --root --wd \
	/usr/bin/setpriv --bounding-set=-sys_time,-sys_module,-sys_rawio \
	/usr/bin/env -i HOME=/root PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin "$@"
