apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: longhorn-manager
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: longhorn-manager}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: longhorn-manager}
    spec:
      {{- include "longhorn.pod" (list . "longhorn-manager") | nindent 6 }}
