# The values that the stand-in acts on, with the real chart's defaults. Like the real chart, it accepts any other key.
global: {tolerations: []}
longhornManager: {tolerations: []}
persistence:
  defaultClass: true
  defaultClassReplicaCount: 3
defaultSettings:
  createDefaultDiskLabeledNodes: ~
  defaultDataPath: ~
  defaultReplicaCount: ~
  deletingConfirmationFlag: ~
  storageReservedPercentageForDefaultDisk: ~
  taintToleration: ~
defaultBackupStore:
  backupTarget: ~
  backupTargetCredentialSecret: ~
