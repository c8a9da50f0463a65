{{- if not (has (toString .Values.kubeProxyReplacement) (list "true" "false")) }}
  {{- fail "kubeProxyReplacement must be true or false" }}
{{- end }}
{{- if and .Values.gatewayAPI.enabled (not .Values.l7Proxy) }}
  {{- fail "gatewayAPI.enabled needs l7Proxy" }}
{{- end }}
{{- if and .Values.hubble.relay.enabled (not .Values.hubble.enabled) }}
  {{- fail "hubble.relay.enabled needs hubble.enabled" }}
{{- end }}
{{- if and .Values.hubble.ui.enabled (not .Values.hubble.relay.enabled) }}
  {{- fail "hubble.ui.enabled needs hubble.relay.enabled" }}
{{- end }}
{{- if and .Values.hubble.enabled (eq .Values.hubble.tls.auto.method "certmanager") (not .Values.hubble.tls.auto.certManagerIssuerRef) }}
  {{- fail "hubble.tls.auto.method certmanager needs certManagerIssuerRef" }}
{{- end }}
{{- if not (regexMatch "^([a-z0-9][-a-z0-9]{0,30})?[a-z0-9]$" .Values.cluster.name) }}
  {{- fail "cluster.name must be at most 32 lower-case letters, digits and inner hyphens" }}
{{- end }}
{{- if and (eq .Values.cluster.name "default") (ne (int .Values.cluster.id) 0) }}
  {{- fail "a cluster.id needs a cluster.name other than default" }}
{{- end }}
{{- range list "tunnel" "remoteNodeIdentity" "endpointStatus" "enableCiliumEndpointSlice" }}
  {{- if get $.Values . }}
    {{- fail (printf "%s has been removed from the chart" .) }}
  {{- end }}
{{- end }}
