apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: machinelog, namespace: machinelog}
spec:
  selector: {matchLabels: {app: machinelog}}
  endpoints: [{port: http, interval: 60s}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: prometheus, namespace: machinelog}
rules:
  - {apiGroups: [""], resources: [services, endpoints, pods], verbs: [get, list, watch]}
  - {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [get, list, watch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: prometheus, namespace: machinelog}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: prometheus}
subjects: [{kind: ServiceAccount, name: prometheus-k8s, namespace: openshift-monitoring}]
