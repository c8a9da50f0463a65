# yaml-language-server: $schema=../../schema/stack.schema.json
# A whole small office on one Proxmox host: a container, a VM and a cluster, all in DNS, IPAM and an Ansible inventory.
config:
  site:hypervisors:
    rack:
      proxmox: {endpoint: 10.60.0.2, node: rack, caFile: pve-root-ca.pem}
      storage: local-zfs
  site:networks:
    office: {cidr: 10.60.0.0/24, bridge: vmbr0, gateway: 10.60.0.1, dns: 10.60.0.53, domain: office.example.com}
  site:guests:
    proxy:
      kind: lxc
      image: {template: "local:vztmpl/debian-13-standard_13.1-2_amd64.tar.zst"}
      address: 10.60.0.20
      cpus: 1
      memory: 1GiB
      packages: [nginx]
      tags: [web]
    postgres:
      address: 10.60.0.21
      memory: 16GiB
      disks:
        data: {size: 250GiB, mount: /var/lib/postgresql}
      tags: [database]
  site:clusters:
    tools:
      k3s: {version: v1.36.5+k3s1}
      cilium: {version: 1.20.0}
      apiAddress: 10.60.0.100
      ingressAddress: 10.60.0.110
      servers: {count: 3, firstAddress: 10.60.0.101, memory: 8GiB}
  site:dns:
    technitium: {endpoint: "https://10.60.0.53:53443", caFile: office-ca.pem, token: {env: TECHNITIUM_TOKEN}}
    records:
      - {name: wiki, type: CNAME, value: proxy.office.example.com}
      - {name: printer, type: A, value: 10.60.0.9}
  site:ipam:
    phpipam: {endpoint: "https://ipam.example.com/api", app: k3svm, token: {env: PHPIPAM_TOKEN}}
    subnets:
      vpn: {cidr: 10.61.0.0/24, description: Staff at home}
  site:ansible:
    inventoryPath: inventory.yaml
