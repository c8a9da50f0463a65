{{- if .Values.crds.install }}
{{- $keep := .Values.crds.keep | ternary (dict "helm.sh/resource-policy" "keep") dict }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: applications.argoproj.io
  annotations: {{ merge $keep .Values.crds.annotations | toJson }}
spec:
  group: argoproj.io
  scope: Namespaced
  names: {kind: Application, plural: applications}
  versions:
    - name: v1alpha1
      served: true
      storage: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [destination, project]
              properties:
                project: {type: string}
                source:
                  type: object
                  required: [repoURL]
                  properties: {repoURL: {type: string}, targetRevision: {type: string}, path: {type: string}}
                destination:
                  type: object
                  properties: {server: {type: string}, namespace: {type: string}}
                syncPolicy:
                  type: object
                  properties:
                    automated:
                      type: object
                      properties: {prune: {type: boolean}, selfHeal: {type: boolean}}
{{- end }}
