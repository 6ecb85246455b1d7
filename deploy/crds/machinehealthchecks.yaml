# A small MachineHealthCheck type for clusters that have none. OpenShift brings its own: do not apply this there.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: machinehealthchecks.machine.openshift.io
spec:
  group: machine.openshift.io
  scope: Namespaced
  names:
    kind: MachineHealthCheck
    listKind: MachineHealthCheckList
    plural: machinehealthchecks
    singular: machinehealthcheck
    shortNames: [mhc]
  versions:
    - name: v1beta1
      served: true
      storage: true
      subresources:
        status: {}
      additionalPrinterColumns:
        - {name: MaxUnhealthy, type: string, jsonPath: .spec.maxUnhealthy}
        - {name: ExpectedMachines, type: integer, jsonPath: .status.expectedMachines}
        - {name: CurrentHealthy, type: integer, jsonPath: .status.currentHealthy}
      schema:
        openAPIV3Schema:
          description: When to replace the Machines that a selector matches.
          type: object
          properties:
            spec: {type: object, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
