{{- $create := toString .Values.gatewayAPI.gatewayClass.create }}
{{- $served := .Capabilities.APIVersions.Has "gateway.networking.k8s.io/v1/GatewayClass" }}
{{- if and .Values.gatewayAPI.enabled (or (eq $create "true") (and (eq $create "auto") $served)) }}
apiVersion: gateway.networking.k8s.io/v1
kind: GatewayClass
metadata:
  name: cilium
spec:
  controllerName: io.cilium/gateway-controller
{{- end }}
