apiVersion: v1
kind: ConfigMap
metadata:
  name: longhorn-default-setting
  namespace: {{ .Release.Namespace }}
data:
  default-setting.yaml: {{ include "longhorn.settings" .Values.defaultSettings | trim | toJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: longhorn-default-resource
  namespace: {{ .Release.Namespace }}
data:
  default-resource.yaml: {{ include "longhorn.settings" .Values.defaultBackupStore | trim | toJson }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: longhorn-storageclass
  namespace: {{ .Release.Namespace }}
data:
  storageclass.yaml: |
    apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata:
      name: longhorn
      annotations: {storageclass.kubernetes.io/is-default-class: {{ quote .Values.persistence.defaultClass }}}
    provisioner: driver.longhorn.io
    parameters: {numberOfReplicas: {{ quote .Values.persistence.defaultClassReplicaCount }}}
