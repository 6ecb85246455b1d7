# A small MachineSet type for clusters that have none. OpenShift brings its own: do not apply this there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinesets.machine.openshift.io
spec:
  group: machine.openshift.io
  scope: Namespaced
  names: {kind: MachineSet, listKind: MachineSetList, plural: machinesets, singular: machineset}
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.replicas
          statusReplicasPath: .status.replicas
          labelSelectorPath: .status.labelSelector
      additionalPrinterColumns:
        - {name: Desired, type: integer, jsonPath: .spec.replicas}
        - {name: Current, type: integer, jsonPath: .status.replicas}
        - {name: Ready, type: integer, jsonPath: .status.readyReplicas}
        - {name: Available, type: integer, jsonPath: .status.availableReplicas}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A number of Machines made from one template.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                authoritativeAPI: {type: string, enum: [MachineAPI, ClusterAPI], default: MachineAPI}
                deletePolicy: {type: string, enum: [Random, Newest, Oldest]}
                minReadySeconds: {type: integer, format: int32, minimum: 0}
                replicas: {type: integer, format: int32, minimum: 0, default: 1}
            status:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                labelSelector: {type: string}
                replicas: {type: integer, format: int32}
