# The overlay `manage`, as one Pod with one volume.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../manage]
components: [../../../components/single-pod]
patches:
  - target: {kind: Deployment, name: machinelog}
    patch: |
      # Nothing else launches Machines now, so this Pod must not wait for room.
      - {op: add, path: /spec/template/spec/priorityClassName, value: system-cluster-critical}
