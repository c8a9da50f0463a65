# yaml-language-server: $schema=../../schema/stack.schema.json
# Two clusters on this computer's libvirt, each behind a NAT network of its own. The second tries the next k3s first.
config:
  site:hypervisors:
    local: {libvirt: {}}
  site:networks:
    stable: {cidr: 10.81.0.0/24}
    canary: {cidr: 10.82.0.0/24}
  site:defaultCluster: stable
  site:clusters:
    stable: &cluster
      network: stable
      k3s: {version: v1.36.5+k3s1}
      cilium: {version: 1.20.0}
      gitops: {engine: argocd, url: "https://git.example.net/shop/apps.git"}
      apiAddress: 10.81.0.10
      servers: {count: 3, firstAddress: 10.81.0.11}
    canary:
      <<: *cluster
      network: canary
      k3s: {version: v1.37.1+k3s1}
      apiAddress: 10.82.0.10
      servers: {count: 1, firstAddress: 10.82.0.11}
