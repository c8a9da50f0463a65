apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
data:
  message: {{ toString .Values.message | toJson }}
  version: {{ .Chart.Version | quote }}
