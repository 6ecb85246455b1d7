apiVersion: apps/v1
kind: Deployment
metadata: {name: machinelog, namespace: machinelog}
spec:
  replicas: 1
  strategy: {type: Recreate, rollingUpdate: null}  # only one process can use the volume
  template:
    spec:
      priorityClassName: null
      # The volume stays in its zone. If that zone loses its control plane Node, a worker will do.
      nodeSelector: null
      affinity:
        podAntiAffinity: null
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: Exists}]}
      containers:
        - name: machinelog
          env:
            - {name: MACHINELOG_DATA_DIR, value: /data/machinelog}
            - {name: MACHINELOG_NATS, $patch: delete}
            - {name: MACHINELOG_NATS_REPLICAS, $patch: delete}
            - {name: NATS_PASSWORD, $patch: delete}
          # /healthz answers only once nats-server has recovered its store.
          startupProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, failureThreshold: 90}
          resources:
            requests: {memory: 384Mi}
          volumeMounts: [{name: log, mountPath: /data}]
      volumes: [{name: log, persistentVolumeClaim: {claimName: log}}]
