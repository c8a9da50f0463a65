{{- /* These do nothing, but like the real ones they need a pod network and tolerate no taint by default. */}}
{{- range $name, $part := dict "hubble-relay" .Values.hubble.relay "hubble-ui" .Values.hubble.ui }}
{{- if $part.enabled }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ $.Release.Namespace }}
spec:
  replicas: {{ $part.replicas }}
  selector:
    matchLabels: {k8s-app: {{ $name }}}
  template:
    metadata:
      labels: {k8s-app: {{ $name }}, app.kubernetes.io/part-of: cilium}
      {{- if $part.rollOutPods }}
      annotations:
        {{- include "cilium.checksum" $ | nindent 8 }}
      {{- end }}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations: {{ toJson $part.tolerations }}
      containers:
        - {name: {{ $name }}, image: "registry.k3svm.test/workload:1"}
{{- end }}
{{- end }}

{{- $tls := .Values.hubble.tls }}
{{- if and .Values.hubble.enabled $tls.enabled $tls.auto.enabled (eq $tls.auto.method "cronJob") }}
---
apiVersion: batch/v1
kind: Job
metadata:
  # A Job can't be changed, so its name follows its content.
  name: hubble-generate-certs-{{ toJson .Values.certgen | sha256sum | trunc 10 }}
  namespace: {{ .Release.Namespace }}
spec:
  template:
    metadata:
      labels: {k8s-app: hubble-generate-certs}
    spec:
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      tolerations: {{ toJson .Values.certgen.tolerations }}
      containers:
        - {name: certgen, image: "registry.k3svm.test/workload:1", command: [sh, -c, "exit 0"]}
{{- end }}
