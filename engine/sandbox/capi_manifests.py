"""The Cluster API's types, the objects that OpenShift makes for them, and sets to go with those."""

from engine.sandbox.kube import Object
from engine.sandbox.manifests import CLUSTER, CLUSTER_LABEL, REGION, ZONES, loose_crd

CAPI, CAPA = "cluster.x-k8s.io/v1beta1", "infrastructure.cluster.x-k8s.io/v1beta2"
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
PHASE = {"name": "Phase", "type": "string", "jsonPath": ".status.phase"}
CRDS = (
    loose_crd(CAPI, "Machine", "Namespaced", subresources={"status": {}}, additionalPrinterColumns=[PHASE]),
    loose_crd(CAPI, "MachineSet", "Namespaced", subresources={"status": {}, "scale": SCALE}),
    loose_crd(CAPI, "Cluster", "Namespaced"),
    loose_crd(CAPA, "AWSMachine", "Namespaced", subresources={"status": {}}),
    loose_crd(CAPA, "AWSMachineTemplate", "Namespaced"),
    loose_crd(CAPA, "AWSCluster", "Namespaced"),
)
CLUSTER_OBJECT = {
    "apiVersion": CAPI,
    "kind": "Cluster",
    "metadata": {"name": CLUSTER},
    "spec": {"infrastructureRef": {"apiVersion": CAPA, "kind": "AWSCluster", "name": CLUSTER}},
}
AWS_CLUSTER = {
    "apiVersion": CAPA,
    "kind": "AWSCluster",
    "metadata": {"name": CLUSTER},
    "spec": {"region": REGION},
}


def template(name: str, image: str, **changes: object) -> Object:
    def named(name: str) -> Object:
        return {"filters": [{"name": "tag:Name", "values": [name]}]}

    spec = {
        "ami": {"id": image},
        "instanceType": "m6i.xlarge",
        "iamInstanceProfile": f"{CLUSTER}-worker-profile",
        "ignition": {"storageType": "UnencryptedUserData", "version": "3.4"},
        "additionalSecurityGroups": [named(f"{CLUSTER}-node")],
        "subnet": named(f"{CLUSTER}-private-{ZONES[0]}"),
        **changes,
    }
    return {
        "apiVersion": CAPA,
        "kind": "AWSMachineTemplate",
        "metadata": {"name": name},
        "spec": {"template": {"spec": spec}},
    }


def machine_set(name: str, replicas: int) -> Object:
    """Its template has its name."""
    labels = {CLUSTER_LABEL: CLUSTER, "machine.openshift.io/cluster-api-machineset": name}
    machine = {
        "clusterName": CLUSTER,
        "bootstrap": {"dataSecretName": "worker-user-data"},
        "infrastructureRef": {"apiVersion": CAPA, "kind": "AWSMachineTemplate", "name": name},
    }
    spec = {
        "clusterName": CLUSTER,
        "replicas": replicas,
        "selector": {"matchLabels": labels},
        "template": {
            "metadata": {"labels": labels | {"node-role.kubernetes.io/worker": ""}},
            "spec": machine,
        },
    }
    return {"apiVersion": CAPI, "kind": "MachineSet", "metadata": {"name": name}, "spec": spec}
