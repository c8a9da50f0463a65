apiVersion: v1
kind: ConfigMap
metadata:
  name: cilium-config
  namespace: {{ .Release.Namespace }}
data:
  cluster-name: {{ .Values.cluster.name | quote }}
  debug: {{ dig "debug" "enabled" false .Values.AsMap | quote }}
  kube-proxy-replacement: {{ .Values.kubeProxyReplacement | quote }}
  ipam: {{ .Values.ipam.mode | quote }}
  {{- if eq .Values.ipam.mode "cluster-pool" }}
  cluster-pool-ipv4-cidr: {{ join " " .Values.ipam.operator.clusterPoolIPv4PodCIDRList | quote }}
  cluster-pool-ipv4-mask-size: {{ .Values.ipam.operator.clusterPoolIPv4MaskSize | quote }}
  {{- end }}
  {{- with .Values.MTU }}
  mtu: {{ . | quote }}
  {{- end }}
  enable-hubble: {{ .Values.hubble.enabled | quote }}
  {{- if .Values.gatewayAPI.enabled }}
  enable-gateway-api: "true"
  {{- end }}
  {{- if .Values.l2announcements.enabled }}
  enable-l2-announcements: "true"
  {{- end }}
  {{- with .Values.extraConfig }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
