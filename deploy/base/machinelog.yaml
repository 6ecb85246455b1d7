apiVersion: apps/v1
kind: Deployment
metadata: {name: machinelog, namespace: machinelog}
spec:
  replicas: 2
  strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}
  selector: {matchLabels: {app: machinelog}}
  template:
    metadata: {labels: {app: machinelog}}
    spec:
      serviceAccountName: machinelog-observe
      priorityClassName: system-cluster-critical
      nodeSelector: {node-role.kubernetes.io/control-plane: ""}
      tolerations:
        - {key: node-role.kubernetes.io/master, operator: Exists, effect: NoSchedule}
        - {key: node-role.kubernetes.io/control-plane, operator: Exists, effect: NoSchedule}
      affinity:
        podAntiAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            - {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: machinelog}}}
      securityContext:  # OpenShift chooses the UID
        runAsNonRoot: true
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: machinelog
          image: machinelog
          args: [run, --listen=0.0.0.0:8480, --log-format=json, --startup-timeout=5m]
          env:
            - {name: NATS_PASSWORD, valueFrom: {secretKeyRef: {name: nats, key: MACHINELOG_PASSWORD}}}
            - {name: MACHINELOG_NATS, value: "nats://machinelog:$(NATS_PASSWORD)@nats.machinelog.svc:4222"}
            - {name: MACHINELOG_NATS_REPLICAS, value: "3"}
            - {name: AWS_CONFIG_FILE, value: /etc/aws/credentials}
            - {name: AWS_CA_BUNDLE, value: /etc/trusted-ca/ca-bundle.crt}
            - {name: AWS_EC2_METADATA_DISABLED, value: "true"}  # never the control plane's own role
          envFrom:
            - configMapRef: {name: proxy, optional: true}  # HTTPS_PROXY and NO_PROXY
          ports: [{name: http, containerPort: 8480}]
          livenessProbe: {httpGet: {path: /healthz, port: http}, timeoutSeconds: 10, failureThreshold: 6}
          readinessProbe: {httpGet: {path: /readyz, port: http}, timeoutSeconds: 5}
          resources:
            requests: {cpu: 50m, memory: 256Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: tmp, mountPath: /tmp}
            - {name: aws, mountPath: /etc/aws, readOnly: true}
            - {name: trusted-ca, mountPath: /etc/trusted-ca, readOnly: true}
            - {name: sts-token, mountPath: /var/run/secrets/openshift/serviceaccount, readOnly: true}
      volumes:
        - {name: tmp, emptyDir: {sizeLimit: 64Mi}}
        - {name: aws, secret: {secretName: aws, optional: true}}
        - {name: trusted-ca, configMap: {name: trusted-ca}}
        - name: sts-token
          projected: {sources: [{serviceAccountToken: {audience: openshift, path: token}}]}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: trusted-ca
  namespace: machinelog
  labels: {config.openshift.io/inject-trusted-cabundle: "true"}
---
apiVersion: v1
kind: Service
metadata: {name: machinelog, namespace: machinelog, labels: {app: machinelog}}
spec:
  selector: {app: machinelog}
  publishNotReadyAddresses: true  # its metrics matter most when it is not ready
  ports: [{name: http, port: 8480, targetPort: http}]
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: machinelog, namespace: machinelog}
spec: {maxUnavailable: 1, unhealthyPodEvictionPolicy: AlwaysAllow, selector: {matchLabels: {app: machinelog}}}
