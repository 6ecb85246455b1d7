apiVersion: v1
kind: Namespace
metadata:
  name: machinelog
  labels:
    pod-security.kubernetes.io/enforce: restricted
  annotations:
    openshift.io/node-selector: ""  # else a default selector would keep its Pods off the control plane
