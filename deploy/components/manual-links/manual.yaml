# Where your people read docs/, without a slash at the end. Alerts link there. Only kustomize reads this.
apiVersion: v1
kind: ConfigMap
metadata:
  name: manual
  annotations: {config.kubernetes.io/local-config: "true"}
data:
  url: https://git.example/machinelog/blob/main/docs
