{{- range $name, $part := dict "application-controller" .Values.controller "repo-server" .Values.repoServer "server" .Values.server }}
---
apiVersion: apps/v1
kind: {{ eq $name "application-controller" | ternary "StatefulSet" "Deployment" }}
metadata:
  name: {{ $.Release.Name }}-{{ $name }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    matchLabels: {app.kubernetes.io/name: argocd-{{ $name }}}
  template:
    metadata:
      labels: {app.kubernetes.io/name: argocd-{{ $name }}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations: {{ $part.tolerations | default $.Values.global.tolerations | toJson }}
      containers:
        - {name: {{ $name }}, image: "registry.k3svm.test/workload:1"}
{{- end }}
