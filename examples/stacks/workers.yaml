# yaml-language-server: $schema=../../schema/stack.schema.json
# One Proxmox cluster of three hosts, with a pool for storage and one for builds, and the usual add-ons.
x-host: &host {endpoint: pve.example.net, caFile: pve-root-ca.pem, token: {env: PROXMOX_TOKEN}}
config:
  site:hypervisors:
    north: {proxmox: {<<: *host, node: north}}
    east: {proxmox: {<<: *host, node: east}}
    south: {proxmox: {<<: *host, node: south}}
  site:networks:
    k8s: {cidr: 172.20.8.0/24, bridge: vmbr0, vlan: 8, gateway: 172.20.8.1}
  site:ssh:
    authorizedKeys: ~/.ssh/id_ed25519.pub
  site:clusters:
    shop:
      k3s:
        version: v1.36.5+k3s1
        snapshots: {schedule: "30 2 * * *", retention: 14}
      cilium: {version: 1.20.0}
      apiAddress: 172.20.8.10
      ingressAddress: 172.20.8.80
      loadBalancerRange: 172.20.8.128/27
      longhorn: {version: 1.12.1, backupTarget: "nfs://nas.example.net:/longhorn"}
      gitops:
        engine: flux
        url: https://git.example.net/shop/platform.git
        password: {env: GIT_TOKEN}
      secrets:
        flux-system/sops-age: {age.agekey: {env: SOPS_AGE_KEY}}
      servers:
        hypervisors: &all [north, east, south]
        count: 3
        firstAddress: 172.20.8.11
        disks:
          etcd: {size: 10GiB}
      workers:
        storage:
          hypervisors: *all
          count: 3
          firstAddress: 172.20.8.21
          cpus: 4
          memory: 12GiB
          disks:
            longhorn: {size: 500GiB}
        build:
          hypervisors: [east, south]
          count: 4
          firstAddress: 172.20.8.31
          maxUnavailable: 2
          cpus: 12
          memory: 24GiB
          labels: {example.net/role: build}
          taints: example.net/role=build:NoSchedule
