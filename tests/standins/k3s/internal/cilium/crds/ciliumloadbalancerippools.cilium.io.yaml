apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ciliumloadbalancerippools.cilium.io
spec:
  group: cilium.io
  scope: Cluster
  names:
    kind: CiliumLoadBalancerIPPool
    plural: ciliumloadbalancerippools
    singular: ciliumloadbalancerippool
    shortNames: [ippools, ippool, lbippool, lbippools]
  versions:
    - name: v2
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [metadata, spec]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                allowFirstLastIPs: {type: string, enum: ["Yes", "No"]}
                disabled: {type: boolean, default: false}
                blocks:
                  type: array
                  items:
                    type: object
                    properties:
                      cidr: {type: string, format: cidr}
                      start: {type: string}
                      stop: {type: string}
                serviceSelector:
                  type: object
                  x-kubernetes-map-type: atomic
                  properties:
                    matchLabels:
                      type: object
                      additionalProperties: {type: string, maxLength: 63}
                    matchExpressions:
                      type: array
                      items:
                        type: object
                        required: [key, operator]
                        properties:
                          key: {type: string}
                          operator: {type: string, enum: [In, NotIn, Exists, DoesNotExist]}
                          values: {type: array, items: {type: string}}
