# The values that the stand-in acts on, with the real chart's defaults. Like the real chart, it accepts any other key.
global: {tolerations: []}
crds: {install: true, keep: true, annotations: {}}
configs:
  ssh: {extraHosts: ""}
controller: {tolerations: []}
repoServer: {tolerations: []}
server: {tolerations: []}
redisSecretInit: {tolerations: []}
