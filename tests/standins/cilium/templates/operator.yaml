{{- if .Values.operator.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: cilium-operator
  namespace: {{ .Release.Namespace }}
  labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
spec:
  replicas: {{ .Values.operator.replicas }}
  selector:
    matchLabels: {io.cilium/app: operator, name: cilium-operator}
  strategy:
    type: RollingUpdate
    rollingUpdate:
      maxSurge: 25%
      maxUnavailable: {{ eq (int .Values.operator.replicas) 1 | ternary "100%" "50%" }}
  template:
    metadata:
      labels: {io.cilium/app: operator, name: cilium-operator, app.kubernetes.io/part-of: cilium}
      {{- if .Values.operator.rollOutPods }}
      annotations:
        {{- include "cilium.checksum" . | nindent 8 }}
      {{- end }}
    spec:
      hostNetwork: true
      priorityClassName: system-cluster-critical
      serviceAccountName: cilium-operator
      nodeSelector: {{ toJson .Values.operator.nodeSelector }}
      tolerations: {{ append .Values.operator.tolerations (dict "key" "node.cilium.io/agent-not-ready" "operator" "Exists") | toJson }}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - topologyKey: kubernetes.io/hostname
              labelSelector:
                matchLabels: {io.cilium/app: operator}
      containers:
        - name: cilium-operator
          image: {{ .Values.operator.image.repository }}-generic:{{ .Values.operator.image.tag }}
          command: [/bin/cilium-operator]
          terminationMessagePolicy: FallbackToLogsOnError
          env:
            {{- include "cilium.env" . | nindent 12 }}
          ports:
            - {name: health, containerPort: 9234, hostPort: 9234}
          {{- include "cilium.probes" 9234 | nindent 10 }}
          volumeMounts:
            - {name: program, mountPath: /bin/cilium-operator, readOnly: true}
            - {name: config, mountPath: /tmp/cilium/config-map}
      volumes:
        {{- include "cilium.volumes" . | nindent 8 }}
{{- end }}
