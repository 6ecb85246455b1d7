# Starts each alert's link with the address in manual.yaml.
apiVersion: kustomize.config.k8s.io/v1alpha1
kind: Component
resources: [manual.yaml]
replacements:
  - source: {kind: ConfigMap, name: manual, fieldPath: data.url}
    targets:
      - select: {kind: PrometheusRule, name: machinelog}
        fieldPaths: [spec.groups.*.rules.*.annotations.runbook_url]
        options: {delimiter: /, index: 0}
