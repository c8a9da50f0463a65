#!/bin/bash
# Usage: janitor.sh CGROUP...
# Waits for standard input to close, then kills what is in a guest's cgroups and removes them.
read -r _

for _ in {1..300}; do
	left=()
	for cgroup; do
		if [ -d "$cgroup" ]; then left+=("$cgroup"); fi
	done
	if [ ${#left[@]} -eq 0 ]; then exit 0; fi
	for cgroup in "${left[@]}"; do
		if [ -e "$cgroup/cgroup.kill" ]; then echo 1 >"$cgroup/cgroup.kill"; fi
	done
	# A process that cgroup v1 has frozen can't die.
	find "${left[@]}" -name freezer.state -exec sh -c 'for f; do echo THAWED >"$f"; done' sh {} +
	find "${left[@]}" -depth -type d -delete || sleep 0.1
done
exit 1
