apiVersion: batch/v1
kind: Job
metadata:
  name: {{ .Release.Name }}-redis-secret-init
  namespace: {{ .Release.Namespace }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      tolerations: {{ .Values.redisSecretInit.tolerations | default .Values.global.tolerations | toJson }}
      containers:
        - {name: hook, image: "registry.k3svm.test/workload:1", command: [sh, -c, "exit 0"]}
