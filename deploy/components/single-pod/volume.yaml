apiVersion: v1
kind: PersistentVolumeClaim
metadata: {name: log, namespace: machinelog}
spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 10Gi}}}
