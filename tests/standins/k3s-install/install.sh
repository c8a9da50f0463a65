#!/bin/sh
# Stands in for k3s's install script, on a machine that has the binary. It writes the unit and its
# environment file, and so takes less time than the real one. Only the benchmarks' floor and peer use it.
set -eu

command=${INSTALL_K3S_EXEC:-server}
unit=k3s
[ "${command%% *}" = server ] || unit=k3s-agent

install -m 600 /dev/null "/etc/systemd/system/$unit.service.env"
cat >"/etc/systemd/system/$unit.service" <<UNIT
[Unit]
Wants=network-online.target
After=network-online.target

[Service]
Type=notify
EnvironmentFile=-/etc/systemd/system/%n.env
ExecStartPre=-modprobe --all overlay br_netfilter
ExecStart=/usr/local/bin/k3s $command
Restart=always
RestartSec=5s
TimeoutStartSec=0
KillMode=process
Delegate=yes
LimitNOFILE=1048576
TasksMax=infinity

[Install]
WantedBy=multi-user.target
UNIT

[ -z "${INSTALL_K3S_SKIP_ENABLE:-}" ] || exit 0
systemctl --quiet enable "$unit"
[ -n "${INSTALL_K3S_SKIP_START:-}" ] || systemctl restart "$unit"
