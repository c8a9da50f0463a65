{{- range $name, $key := dict
  "helm-controller" "helmController"
  "image-automation-controller" "imageAutomationController"
  "image-reflector-controller" "imageReflectionController"
  "kustomize-controller" "kustomizeController"
  "notification-controller" "notificationController"
  "source-controller" "sourceController"
  "source-watcher" "sourceWatcher" }}
{{- $part := get $.Values $key }}
{{- if $part.create }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
spec:
  selector:
    matchLabels: {app: {{ $name }}}
  template:
    metadata:
      labels: {app: {{ $name }}}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations: {{ toJson $part.tolerations }}
      containers:
        - {name: manager, image: "registry.k3svm.test/workload:1"}
{{- end }}
{{- end }}
