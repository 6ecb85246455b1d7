"""The well-known labels, annotations, finalizers and taints."""

MACHINE_FINALIZER = "machine.machine.openshift.io"

CLUSTER_LABEL = "machine.openshift.io/cluster-api-cluster"
INSTANCE_TYPE_LABEL = "machine.openshift.io/instance-type"
REGION_LABEL = "machine.openshift.io/region"
ZONE_LABEL = "machine.openshift.io/zone"
INTERRUPTIBLE_LABEL = "machine.openshift.io/interruptible-instance"
CONTROL_PLANE_LABELS = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")

INSTANCE_STATE_ANNOTATION = "machine.openshift.io/instance-state"
SKIP_DRAIN_ANNOTATION = "machine.openshift.io/exclude-node-draining"
DELETE_ANNOTATIONS = (
    "machine.openshift.io/delete-machine",
    "machine.openshift.io/cluster-api-delete-machine",
)
NODE_MACHINE_ANNOTATION = "machine.openshift.io/machine"
MIRROR_POD_ANNOTATION = "kubernetes.io/config.mirror"

CPU_ANNOTATION = "machine.openshift.io/vCPU"
MEMORY_ANNOTATION = "machine.openshift.io/memoryMb"
GPU_ANNOTATION = "machine.openshift.io/GPU"
CAPACITY_LABELS_ANNOTATION = "capacity.cluster-autoscaler.kubernetes.io/labels"
ARCH_LABEL = "kubernetes.io/arch"

# On a Machine from before RunInstances is sent until its providerID is written.
LAUNCH_ANNOTATION = "machinelog.io/launch"
# On a Machine whose Node is drained; holds that Node's UID.
DRAINED_ANNOTATION = "machinelog.io/drained"

UNINITIALIZED_TAINT = "node.cloudprovider.kubernetes.io/uninitialized"

CLUSTER_TAG_PREFIX = "kubernetes.io/cluster/"
TOKEN_PREFIX = "machinelog-"
