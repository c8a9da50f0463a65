# A cluster on Proxmox from Pulumi YAML. In a copy of this folder:
#   pulumi package add /path/to/pulumi-resource-k3svm
#   pulumi config set --secret proxmoxToken
#   pulumi up
name: shop
runtime: yaml
config:
  proxmoxToken: {type: string, secret: true}
resources:
  prod:
    type: k3svm:K3sCluster
    properties:
      hypervisors:
        pve:
          proxmox:
            endpoint: pve.example.net
            node: pve
            token: ${proxmoxToken}
      networks:
        lan: {cidr: 192.168.1.0/24, bridge: vmbr0, gateway: 192.168.1.1}
      k3s: {version: v1.36.5+k3s1}
      cilium: {version: 1.20.0}
      apiAddress: 192.168.1.40
      servers: {count: 3, firstAddress: 192.168.1.41}
outputs:
  kubeconfig: ${prod.kubeconfig}
  endpoint: ${prod.apiEndpoint}
  firstServer: ${prod.nodes[0].address}
