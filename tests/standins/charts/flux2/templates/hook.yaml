apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-flux-check
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      tolerations: {{ .Values.cli.tolerations | toJson }}
      containers:
        - {name: hook, image: "registry.k3svm.test/workload:1", command: [sh, -c, "exit 0"]}
