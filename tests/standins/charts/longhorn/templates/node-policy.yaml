{{- /* Longhorn's webhook refuses to delete a Node until it has left and is empty. By then a manager here deletes it. */}}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: longhorn-nodes
spec:
  matchConstraints:
    resourceRules:
      - {apiGroups: [longhorn.io], apiVersions: ["*"], resources: [nodes], operations: [DELETE]}
  validations:
    - expression: request.userInfo.username.endsWith(':longhorn-service-account')
      message: could not delete a node that is in the cluster, allows scheduling or has a replica
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: longhorn-nodes
spec:
  policyName: longhorn-nodes
  validationActions: [Deny]
