# `oc apply` deletes nothing. So this overlay holds the roles and bindings of `assist` and `manage` too, but empty:
# applying it takes their permissions away, and deleting it removes them.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: machinelog-manage}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
rules: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage-reads}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-observe}
subjects: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata: {name: machinelog-manage}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: machinelog-manage}
subjects: []
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: machinelog-manage, namespace: openshift-machine-api}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: machinelog-manage}
subjects: []
