# Takes the duties that are safe beside the stock controllers.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base, rbac.yaml, credentials-request.yaml]
components: [../../components/manual-links]
images:
  - {name: machinelog, newName: registry.example/machinelog, newTag: VERSION}
patches:
  - target: {kind: Deployment, name: machinelog}
    patch: |
      - {op: replace, path: /spec/template/spec/serviceAccountName, value: machinelog-assist}
      - {op: add, path: /spec/template/spec/containers/0/args/-, value: "--manage=csrs,repairs,pools,rollouts"}
