# The properties of each kind.
Volume:
  spec: {type: object, properties: {numberOfReplicas: {type: integer}}}
  status: {type: object, properties: {robustness: {type: string}, state: {type: string}}}
Replica:
  spec: {type: object, properties: {nodeID: {type: string}, volumeName: {type: string}, failedAt: {type: string}, healthyAt: {type: string}}}
Node:
  spec:
    type: object
    properties:
      name: {type: string}
      allowScheduling: {type: boolean, default: false}
      evictionRequested: {type: boolean, default: false}
    # Longhorn's webhook refuses this.
    x-kubernetes-validations:
      - {rule: "!(self.allowScheduling && self.evictionRequested)", message: a node that allows scheduling can't be evicted}
Setting:
  value: {type: string}
