# For OpenShift's user workload monitoring, whose Prometheus needs no role from us.
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata: {name: machinelog, namespace: machinelog}
spec:
  selector: {matchLabels: {app: machinelog}}
  endpoints: [{port: http, interval: 60s}]
