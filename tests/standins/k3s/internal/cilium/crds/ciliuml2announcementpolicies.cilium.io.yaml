apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: ciliuml2announcementpolicies.cilium.io
spec:
  group: cilium.io
  scope: Cluster
  names:
    kind: CiliumL2AnnouncementPolicy
    plural: ciliuml2announcementpolicies
    singular: ciliuml2announcementpolicy
    shortNames: [l2announcement]
  versions:
    - name: v2alpha1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          required: [metadata]
          properties:
            apiVersion: {type: string}
            kind: {type: string}
            metadata: {type: object}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
            spec:
              type: object
              properties:
                externalIPs: {type: boolean}
                loadBalancerIPs: {type: boolean}
                interfaces: {type: array, items: {type: string}}
                nodeSelector: &selector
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
                serviceSelector: *selector
