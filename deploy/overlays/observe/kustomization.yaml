# Only watches and records, beside the stock controllers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, rbac.yaml, credentials-request.yaml]
components: [../../components/manual-links]
images:
  - {name: machinelog, newName: registry.example/machinelog, newTag: VERSION}
