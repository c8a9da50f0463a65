apiVersion: batch/v1
kind: Job
metadata:
  name: longhorn-uninstall
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 1
  template:
    spec:
      restartPolicy: Never
      {{- include "longhorn.pod" (list . "longhorn-uninstall") | nindent 6 }}
