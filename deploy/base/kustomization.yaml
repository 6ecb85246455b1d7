apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [namespace.yaml, rbac.yaml, nats.yaml, machinelog.yaml, monitoring.yaml, alerts.yaml]
configMapGenerator:
  - {name: nats, namespace: machinelog, files: [nats.conf, users.conf]}
