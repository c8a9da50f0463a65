apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-ssh-known-hosts-cm
  namespace: {{ .Release.Namespace }}
data:
  ssh_known_hosts: |
    {{- .Values.configs.ssh.extraHosts | nindent 4 }}
