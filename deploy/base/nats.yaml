# On the control plane, so that no scale-down or health check drains the log.
apiVersion: apps/v1
kind: StatefulSet
metadata: {name: nats, namespace: machinelog}
spec:
  replicas: 3
  serviceName: nats-peers
  podManagementPolicy: Parallel
  selector: {matchLabels: {app: nats}}
  template:
    metadata: {labels: {app: nats}}
    spec:
      automountServiceAccountToken: false
      priorityClassName: system-cluster-critical
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: nats}}}
      securityContext:  # OpenShift chooses the UID
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: nats
          image: docker.io/library/nats:2.11-alpine
          args: [--config, /etc/nats/nats.conf]
          envFrom: [{secretRef: {name: nats}}]
          env:
            - {name: POD_NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}
            - {name: ROUTE_0, value: '"nats://peer:$(PEER_PASSWORD)@nats-0.nats-peers.machinelog.svc:6222"'}
            - {name: ROUTE_1, value: '"nats://peer:$(PEER_PASSWORD)@nats-1.nats-peers.machinelog.svc:6222"'}
            - {name: ROUTE_2, value: '"nats://peer:$(PEER_PASSWORD)@nats-2.nats-peers.machinelog.svc:6222"'}
          ports:
            - {name: clients, containerPort: 4222}
            - {name: peers, containerPort: 6222}
            - {name: monitor, containerPort: 8222}
          # Recovering a large store takes minutes.
          startupProbe: {httpGet: {path: /healthz, port: monitor}, periodSeconds: 10, failureThreshold: 90}
          livenessProbe: {httpGet: {path: "/healthz?js-enabled-only=true", port: monitor}, failureThreshold: 6}
          readinessProbe: {httpGet: {path: "/healthz?js-server-only=true", port: monitor}}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: config, mountPath: /etc/nats, readOnly: true}
            - {name: data, mountPath: /data}
      volumes:
        - {name: config, configMap: {name: nats}}
  volumeClaimTemplates:
    - metadata: {name: data}
      spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
---
apiVersion: v1
kind: Service
metadata: {name: nats, namespace: machinelog}
spec:
  selector: {app: nats}
  ports: [{name: clients, port: 4222}]
---
apiVersion: v1
kind: Service
metadata: {name: nats-peers, namespace: machinelog}
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector: {app: nats}
  ports: [{name: peers, port: 6222}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: nats, namespace: machinelog}
spec: {maxUnavailable: 1, selector: {matchLabels: {app: nats}}}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: nats, namespace: machinelog}
spec:
  podSelector: {matchLabels: {app: nats}}
  ingress:
    - from: [{podSelector: {}}]
    - from: [{namespaceSelector: {matchLabels: {machinelog.io/events: "true"}}}]
      ports: [{port: 4222}]
