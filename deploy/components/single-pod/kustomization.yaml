# Turns an overlay into one Pod, in which the daemon runs its own nats-server on one volume.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [volume.yaml]
patches:
  - path: deployment.yaml
  - target: {name: nats|nats-peers}
    patch: "{apiVersion: v1, kind: Any, metadata: {name: any}, $patch: delete}"
  - target: {kind: PodDisruptionBudget}
    patch: "{apiVersion: v1, kind: Any, metadata: {name: any}, $patch: delete}"
