# A small MachineConfigPool type for clusters that have none. OpenShift brings its own: do not apply this there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machineconfigpools.machineconfiguration.openshift.io
spec:
  group: machineconfiguration.openshift.io
  scope: Cluster
  names: {kind: MachineConfigPool, plural: machineconfigpools, singular: machineconfigpool, shortNames: [mcp]}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: MachineCount, type: integer, jsonPath: .status.machineCount}
        - {name: ReadyMachineCount, type: integer, jsonPath: .status.readyMachineCount}
        - {name: UpdatedMachineCount, type: integer, jsonPath: .status.updatedMachineCount}
        - {name: DegradedMachineCount, type: integer, jsonPath: .status.degradedMachineCount}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: The Nodes that share a configuration.
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
