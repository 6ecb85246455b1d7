apiVersion: v1
kind: ServiceAccount
metadata: {name: machinelog-manage, namespace: machinelog}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: machinelog-manage}
rules:
  - {apiGroups: [""], resources: [namespaces], verbs: [get]}
  - {apiGroups: [""], resources: [nodes], verbs: [get, patch, delete]}
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [""], resources: [pods/eviction, events], verbs: [create]}
  - {apiGroups: [apps], resources: [daemonsets], verbs: [get]}
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [patch]}
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [get]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools/status], verbs: [patch]}
  # The rest is for the Cluster API, whose namespace may not exist.
  - {apiGroups: [""], resources: [secrets], resourceNames: [worker-user-data], verbs: [get]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list]}
  - {apiGroups: [""], resources: [persistentvolumeclaims, persistentvolumes], verbs: [get]}
  - {apiGroups: [storage.k8s.io], resources: [volumeattachments], verbs: [list]}
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    resourceNames:
      - machines.cluster.x-k8s.io
      - machinesets.cluster.x-k8s.io
      - machines.machine.openshift.io
      - machinesets.machine.openshift.io
    verbs: [get]
  - {apiGroups: [cluster.x-k8s.io], resources: [machinedrainrules], verbs: [list]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines, machinesets], verbs: [get, create, patch, delete]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines/status, machinesets/status], verbs: [patch]}
  - apiGroups: [cluster.x-k8s.io]
    resources: [machines/finalizers, machinesets/finalizers, clusters/finalizers]
    verbs: [update]
  - apiGroups: [infrastructure.cluster.x-k8s.io]
    resources: [awsmachines, awsmachinetemplates]
    verbs: [get, create, patch, delete]
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [awsmachines/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
rules:
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}  # create: only for the boot image repair
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [machinelog-leader], verbs: [update]}
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [get, create, patch, delete]}
  - {apiGroups: [machine.openshift.io], resources: [machinesets], verbs: [get, patch, delete]}
  - {apiGroups: [machine.openshift.io], resources: [machinehealthchecks], verbs: [get]}
  - apiGroups: [machine.openshift.io]
    resources: [machines/status, machinesets/status, machinehealthchecks/status]
    verbs: [patch]
  - {apiGroups: [machine.openshift.io], resources: [machinesets/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage-reads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-observe}
subjects: [{kind: ServiceAccount, name: machinelog-manage, namespace: machinelog}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-manage}
subjects: [{kind: ServiceAccount, name: machinelog-manage, namespace: machinelog}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machinelog-manage}
subjects: [{kind: ServiceAccount, name: machinelog-manage, namespace: machinelog}]
