# The roles and bindings have the same names in every overlay, so that applying one replaces another's permissions.
apiVersion: v1
kind: ServiceAccount
metadata: {name: machinelog-assist, namespace: machinelog}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: machinelog-manage}
rules:
  # Any duty
  - {apiGroups: [""], resources: [namespaces], resourceNames: [openshift-machine-api], verbs: [get]}
  - {apiGroups: [""], resources: [events], verbs: [create]}
  # csrs and repairs
  - {apiGroups: [""], resources: [nodes], verbs: [get]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [get]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [awsmachines], verbs: [get]}
  # csrs
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get]}
  - {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/approval], verbs: [patch]}
  - apiGroups: [certificates.k8s.io]
    resources: [signers]
    resourceNames: [kubernetes.io/kube-apiserver-client-kubelet, kubernetes.io/kubelet-serving]
    verbs: [approve]
  # repairs
  - {apiGroups: [""], resources: [nodes], verbs: [patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinesets], verbs: [get]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [awsmachinetemplates], verbs: [get]}
  # rollouts, which also needs what repairs and csrs may get
  - {apiGroups: [""], resources: [pods], verbs: [list]}
  - {apiGroups: [apps], resources: [deployments/scale, replicasets/scale, statefulsets/scale], verbs: [get]}
  - {apiGroups: [""], resources: [replicationcontrollers/scale], verbs: [get]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines], verbs: [create, patch, delete]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machinesets], verbs: [patch]}
  - {apiGroups: [cluster.x-k8s.io], resources: [machines/finalizers, machinesets/finalizers], verbs: [update]}
  - {apiGroups: [infrastructure.cluster.x-k8s.io], resources: [awsmachines], verbs: [create]}
  # pools
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools], verbs: [get]}
  - {apiGroups: [machineconfiguration.openshift.io], resources: [machineconfigpools/status], verbs: [patch]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
rules:
  # Any duty
  - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, create]}
  - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [machinelog-leader], verbs: [update]}
  # csrs and repairs
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [get]}
  # repairs
  - {apiGroups: [""], resources: [secrets], verbs: [get, create]}
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [delete]}
  - {apiGroups: [machine.openshift.io], resources: [machinesets], verbs: [get, patch]}
  # rollouts
  - {apiGroups: [machine.openshift.io], resources: [machines], verbs: [create, patch]}
  - {apiGroups: [machine.openshift.io], resources: [machinesets/finalizers], verbs: [update]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage-reads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-observe}
subjects: [{kind: ServiceAccount, name: machinelog-assist, namespace: machinelog}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-manage}
subjects: [{kind: ServiceAccount, name: machinelog-assist, namespace: machinelog}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machinelog-manage}
subjects: [{kind: ServiceAccount, name: machinelog-assist, namespace: machinelog}]
