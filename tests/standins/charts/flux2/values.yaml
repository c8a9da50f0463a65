# The values that the stand-in acts on, with the real chart's defaults. Like the real chart, it accepts any other key.
installCRDs: true
crds: {annotations: {}}
cli: {tolerations: []}
helmController: {create: true, tolerations: []}
imageAutomationController: {create: true, tolerations: []}
imageReflectionController: {create: true, tolerations: []}
kustomizeController: {create: true, tolerations: []}
notificationController: {create: true, tolerations: []}
sourceController: {create: true, tolerations: []}
sourceWatcher: {create: false, tolerations: []}
