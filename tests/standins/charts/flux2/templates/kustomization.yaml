{{- if and .Values.installCRDs .Values.kustomizeController.create }}
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: kustomizations.kustomize.toolkit.fluxcd.io
  annotations: {{ toJson .Values.crds.annotations }}
spec:
  group: kustomize.toolkit.fluxcd.io
  scope: Namespaced
  names: {kind: Kustomization, plural: kustomizations}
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
              required: [interval, prune, sourceRef]
              properties:
                interval: {type: string, pattern: '^(\d+(\.\d+)?(h|m|s|ms))+$'}
                path: {type: string}
                prune: {type: boolean}
                deletionPolicy: {type: string, enum: [Delete, MirrorPrune, Orphan, WaitForTermination]}
                sourceRef:
                  type: object
                  required: [kind, name]
                  properties:
                    kind: {type: string, enum: [GitRepository]}
                    name: {type: string}
                    namespace: {type: string}
{{- end }}
