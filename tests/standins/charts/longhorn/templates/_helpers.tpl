{{/* Takes the chart and a program's name. That is the k3s stand-in, which has no Services: hence the host's network. */}}
{{- define "longhorn.pod" -}}
{{- $values := (first .).Values -}}
hostNetwork: true
serviceAccountName: longhorn-service-account
terminationGracePeriodSeconds: 1
tolerations: {{ $values.longhornManager.tolerations | default $values.global.tolerations | toJson }}
containers:
  - name: {{ last . }}
    image: registry.k3svm.test/workload:1
    command: [/bin/{{ last . }}]
    terminationMessagePolicy: FallbackToLogsOnError
    env:
      - {name: KUBERNETES_SERVICE_HOST, value: 127.0.0.1}
      - {name: KUBERNETES_SERVICE_PORT, value: "6444"}
      - {name: NODE_NAME, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}
      - {name: POD_NAMESPACE, valueFrom: {fieldRef: {fieldPath: metadata.namespace}}}
    volumeMounts:
      - {name: program, mountPath: /bin/{{ last . }}, readOnly: true}
volumes:
  - name: program
    hostPath: {path: /usr/local/bin/k3s, type: File}
{{- end }}

{{/* Renders the values that are set under Longhorn's own names for them. */}}
{{- define "longhorn.settings" -}}
{{- range $key, $value := . }}
{{- if not (kindIs "invalid" $value) }}
{{ kebabcase $key }}: {{ quote $value }}
{{- end }}
{{- end }}
{{- end }}
