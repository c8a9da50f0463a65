apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: cilium
  namespace: {{ .Release.Namespace }}
  labels: {k8s-app: cilium, app.kubernetes.io/part-of: cilium}
spec:
  selector:
    matchLabels: {k8s-app: cilium}
  updateStrategy: {{ toJson .Values.updateStrategy }}
  template:
    metadata:
      labels: {k8s-app: cilium, app.kubernetes.io/name: cilium-agent, app.kubernetes.io/part-of: cilium}
      {{- if .Values.rollOutCiliumPods }}
      annotations:
        {{- include "cilium.checksum" . | nindent 8 }}
      {{- end }}
    spec:
      hostNetwork: true
      priorityClassName: system-node-critical
      serviceAccountName: cilium
      terminationGracePeriodSeconds: 1
      tolerations: {{ toJson .Values.tolerations }}
      containers:
        - name: cilium-agent
          image: {{ .Values.image.repository }}:{{ .Values.image.tag }}
          command: [/bin/cilium-agent]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- include "cilium.env" . | nindent 12 }}
          {{- include "cilium.probes" 9879 | nindent 10 }}
          volumeMounts:
            - {name: program, mountPath: /bin/cilium-agent, readOnly: true}
            - {name: config, mountPath: /tmp/cilium/config-map}
            - {name: cni-path, mountPath: /host/opt/cni/bin}
            - {name: etc-cni-netd, mountPath: /host/etc/cni/net.d}
      volumes:
        {{- include "cilium.volumes" . | nindent 8 }}
        - name: cni-path
          hostPath: {path: {{ dig "cni" "binPath" "/opt/cni/bin" .Values.AsMap | quote }}, type: DirectoryOrCreate}
        - name: etc-cni-netd
          hostPath: {path: {{ dig "cni" "confPath" "/etc/cni/net.d" .Values.AsMap | quote }}, type: DirectoryOrCreate}
