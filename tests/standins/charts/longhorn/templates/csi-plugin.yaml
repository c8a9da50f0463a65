{{- /* A node can mount volumes only where this runs. The setting is a list of key[=value]:effect, joined by semicolons. */}}
{{- $tolerations := list }}
{{- range .Values.defaultSettings.taintToleration | default "" | nospace | splitList ";" | compact }}
  {{- if not (regexMatch "^[^:=]*(=[^:=]*)?:(NoSchedule|PreferNoSchedule|NoExecute)?$" .) }}
    {{- fail (printf "defaultSettings.taintToleration: Longhorn can't parse %q" .) }}
  {{- end }}
  {{- $parts := regexSplit "[=:]" . -1 }}
  {{- $toleration := dict "key" (first $parts) "effect" (last $parts) "operator" "Exists" }}
  {{- if contains "=" . }}
    {{- $toleration = mergeOverwrite $toleration (dict "operator" "Equal" "value" (index $parts 1)) }}
  {{- end }}
  {{- $tolerations = append $tolerations $toleration }}
{{- end }}
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: longhorn-csi-plugin
  namespace: {{ .Release.Namespace }}
spec:
  selector:
    matchLabels: {app: longhorn-csi-plugin}
  updateStrategy:
    rollingUpdate: {maxUnavailable: 100%}
  template:
    metadata:
      labels: {app: longhorn-csi-plugin}
    spec:
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 1
      tolerations: {{ toJson $tolerations }}
      containers:
        - {name: longhorn-csi-plugin, image: "registry.k3svm.test/workload:1"}
