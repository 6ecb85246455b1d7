"""The Cluster API's types, the objects that OpenShift makes for them, and sets to go with those."""

from engine.ports import reserved_port
from engine.sandbox.kube import Object
from engine.sandbox.manifests import CLUSTER, CLUSTER_LABEL, REGION, ZONES, by_name_tag, loose_crd, manifest

VERSIONS = ("v1beta1", "v1beta2")
CAPA = "infrastructure.cluster.x-k8s.io/v1beta2"
SCALE = {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas"}
PHASE = {"name": "Phase", "type": "string", "jsonPath": ".status.phase"}
AWS_CRDS = (
    loose_crd(CAPA, "AWSMachine", "Namespaced", subresources={"status": {}}),
    loose_crd(CAPA, "AWSMachineTemplate", "Namespaced"),
    loose_crd(CAPA, "AWSCluster", "Namespaced"),
)
AWS_CLUSTER = manifest(CAPA, "AWSCluster", CLUSTER, {"region": REGION})


def closed_client_config() -> Object:
    """A webhook's address when its server is down."""
    return {"url": f"https://127.0.0.1:{reserved_port()}/"}


def core_crds(version: str) -> list[Object]:
    """With v1beta2 they are as in OpenShift 4.21 once the stock controllers are stopped.

    v1beta1 is then still offered, but nothing answers at the webhook that converts to it.
    """
    fields: dict[str, Object] = {
        "Machine": {"subresources": {"status": {}}, "additionalPrinterColumns": [PHASE]},
        "MachineSet": {"subresources": {"status": {}, "scale": SCALE}},
        "Cluster": {},
        "MachineDrainRule": {},
    }
    crds = [loose_crd(f"cluster.x-k8s.io/{version}", kind, "Namespaced", **fields[kind]) for kind in fields]
    if version == "v1beta2":
        for crd in crds:
            spec = crd["spec"]
            spec["versions"].append(spec["versions"][0] | {"name": "v1beta1", "storage": False})
            webhook = {"clientConfig": closed_client_config(), "conversionReviewVersions": ["v1"]}
            spec["conversion"] = {"strategy": "Webhook", "webhook": webhook}
    return crds


def cluster(version: str = "v1beta1") -> Object:
    spec = {"infrastructureRef": _reference("AWSCluster", CLUSTER, version)}
    return manifest(f"cluster.x-k8s.io/{version}", "Cluster", CLUSTER, spec)


def template(name: str, image: str, **changes: object) -> Object:
    spec = {
        "ami": {"id": image},
        "instanceType": "m6i.xlarge",
        "iamInstanceProfile": f"{CLUSTER}-worker-profile",
        "ignition": {"storageType": "UnencryptedUserData", "version": "3.4"},
        "additionalSecurityGroups": [by_name_tag(f"{CLUSTER}-node")],
        "subnet": by_name_tag(f"{CLUSTER}-private-{ZONES[0]}"),
        **changes,
    }
    return manifest(CAPA, "AWSMachineTemplate", name, {"template": {"spec": spec}})


def machine_set(name: str, replicas: int, version: str = "v1beta1") -> Object:
    """Its template has its name."""
    labels = {CLUSTER_LABEL: CLUSTER, "machine.openshift.io/cluster-api-machineset": name}
    machine = {
        "clusterName": CLUSTER,
        "bootstrap": {"dataSecretName": "worker-user-data"},
        "infrastructureRef": _reference("AWSMachineTemplate", name, version),
    }
    selector = {"matchLabels": labels}
    template = {"metadata": {"labels": labels | {"node-role.kubernetes.io/worker": ""}}, "spec": machine}
    spec = {"clusterName": CLUSTER, "replicas": replicas, "selector": selector, "template": template}
    return manifest(f"cluster.x-k8s.io/{version}", "MachineSet", name, spec)


def _reference(kind: str, name: str, version: str) -> Object:
    api = {"apiVersion": CAPA} if version == "v1beta1" else {"apiGroup": CAPA.partition("/")[0]}
    return api | {"kind": kind, "name": name}
