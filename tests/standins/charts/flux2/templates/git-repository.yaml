{{- if and .Values.installCRDs .Values.sourceController.create }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: gitrepositories.source.toolkit.fluxcd.io
  annotations: {{ toJson .Values.crds.annotations }}
spec:
  group: source.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: GitRepository, plural: gitrepositories}
  versions:
    - name: v1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          properties:
            spec:
              type: object
              required: [interval, url]
              properties:
                url: {type: string, pattern: "^(https?|ssh)://"}
                interval: {type: string, pattern: '^(\d+(\.\d+)?(h|m|s|ms))+$'}
                ref: {type: object, properties: {branch: {type: string}}}
                secretRef: {type: object, required: [name], properties: {name: {type: string}}}
{{- end }}
