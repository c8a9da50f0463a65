{{/* Where a pod finds the API. Without k8sServiceHost it keeps the Service address, dead until Cilium runs. */}}
{{- define "cilium.env" -}}
- name: K8S_NODE_NAME
  valueFrom: {fieldRef: {fieldPath: spec.nodeName}}
{{- if .Values.k8sServiceHost }}
- name: KUBERNETES_SERVICE_HOST
  value: {{ .Values.k8sServiceHost | quote }}
- name: KUBERNETES_SERVICE_PORT
  value: {{ .Values.k8sServicePort | quote }}
{{- end }}
{{- end }}

{{/* The pods' program is the k3s stand-in under another name, which keeps the image tiny. */}}
{{- define "cilium.volumes" -}}
- name: program
  hostPath: {path: /usr/local/bin/k3s, type: File}
- name: config
  configMap: {name: cilium-config}
{{- end }}

{{- define "cilium.checksum" -}}
cilium.io/cilium-configmap-checksum: {{ include (print .Template.BasePath "/config.yaml") . | sha256sum | quote }}
{{- end }}

{{/* Takes the health port. The limits leave room for an emulated CPU. */}}
{{- define "cilium.probes" -}}
startupProbe:
  httpGet: {host: 127.0.0.1, port: {{ . }}, path: /healthz}
  periodSeconds: 2
  timeoutSeconds: 10
  failureThreshold: 300
{{- end }}
