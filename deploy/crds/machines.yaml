# A small Machine type for clusters that have none. OpenShift brings its own: do not apply this there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machines.machine.openshift.io
spec:
  group: machine.openshift.io
  scope: Namespaced
  names: {kind: Machine, listKind: MachineList, plural: machines, singular: machine}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: Phase, type: string, jsonPath: .status.phase}
        - {name: Type, type: string, jsonPath: ".metadata.labels['machine\\.openshift\\.io/instance-type']"}
        - {name: Region, type: string, jsonPath: ".metadata.labels['machine\\.openshift\\.io/region']"}
        - {name: Zone, type: string, jsonPath: ".metadata.labels['machine\\.openshift\\.io/zone']"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
        - {name: Node, type: string, priority: 1, jsonPath: .status.nodeRef.name}
        - {name: ProviderID, type: string, priority: 1, jsonPath: .spec.providerID}
        - name: State
          type: string
          priority: 1
          jsonPath: ".metadata.annotations['machine\\.openshift\\.io/instance-state']"
      schema:
        openAPIV3Schema:
          description: One EC2 instance, and the Node that it becomes.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                authoritativeAPI: {type: string, enum: [MachineAPI, ClusterAPI], default: MachineAPI}
                providerID: {type: string}
                providerSpec:
                  type: object
                  properties:
                    value:
                      description: An AWSMachineProviderConfig.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                phase: {type: string}
