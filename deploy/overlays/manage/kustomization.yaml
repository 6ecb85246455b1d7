# Takes all duties. Read docs/deploying.md first: the stock controllers must be stopped.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, rbac.yaml, credentials-request.yaml]
components: [../../components/manual-links]
images:
  - {name: machinelog, newName: registry.example/machinelog, newTag: VERSION}
patches:
  - target: {kind: Deployment, name: machinelog}
    patch: |
      - {op: replace, path: /spec/template/spec/serviceAccountName, value: machinelog-manage}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: --manage=all}
