# The values that the stand-in acts on, with the real chart's defaults. Like the real chart, it accepts any other key.
image:
  repository: quay.io/cilium/cilium
  tag: v1.20.0
cluster:
  name: default
  id: 0
k8sServiceHost: ""
k8sServicePort: ""
kubeProxyReplacement: "false"
l7Proxy: true
MTU: 0
rollOutCiliumPods: false
extraConfig: {}
tolerations:
  - operator: Exists
updateStrategy:
  type: RollingUpdate
  rollingUpdate:
    maxUnavailable: 2
ipam:
  mode: cluster-pool
  operator:
    clusterPoolIPv4PodCIDRList: [10.0.0.0/8]
    clusterPoolIPv4MaskSize: 24
l2announcements:
  enabled: false
gatewayAPI:
  enabled: false
  gatewayClass:
    create: auto
operator:
  enabled: true
  replicas: 2
  rollOutPods: false
  image:
    repository: quay.io/cilium/operator
    tag: v1.20.0
  nodeSelector:
    kubernetes.io/os: linux
  tolerations:
    - {key: node-role.kubernetes.io/control-plane, operator: Exists}
    - {key: node-role.kubernetes.io/master, operator: Exists}
    - {key: node.kubernetes.io/not-ready, operator: Exists}
    - {key: node.cloudprovider.kubernetes.io/uninitialized, operator: Exists}
certgen:
  tolerations: []
hubble:
  enabled: true
  tls:
    enabled: true
    auto:
      enabled: true
      method: helm
      certManagerIssuerRef: {}
  relay:
    enabled: false
    replicas: 1
    rollOutPods: false
    tolerations: []
  ui:
    enabled: false
    replicas: 1
    rollOutPods: false
    tolerations: []
