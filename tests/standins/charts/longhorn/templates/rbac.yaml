apiVersion: v1
kind: ServiceAccount
metadata:
  name: longhorn-service-account
  namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: longhorn-role
rules:
  - {apiGroups: [""], resources: [namespaces, nodes], verbs: [get, list]}
  - {apiGroups: [""], resources: [configmaps], verbs: [get, delete]}
  - {apiGroups: [storage.k8s.io], resources: [storageclasses], verbs: ["*"]}
  - {apiGroups: [longhorn.io], resources: ["*"], verbs: ["*"]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: longhorn-bind
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: longhorn-role}
subjects:
  - {kind: ServiceAccount, name: longhorn-service-account, namespace: {{ .Release.Namespace }}}
