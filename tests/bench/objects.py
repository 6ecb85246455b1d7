"""Machines and Nodes of about the size that a real cluster has: 9 KB of JSON a Node."""

from engine import clock
from engine.sandbox import manifests
from engine.sandbox.manifests import CLUSTER, ZONES

PROVIDER = manifests.provider_spec("ami-1")
CONDITIONS = {"MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False", "Ready": "True"}


def tags(name):
    return {"Name": name, f"kubernetes.io/cluster/{CLUSTER}": "owned"}


def conditions(**changes):
    now = clock.stamp()
    times = {"lastHeartbeatTime": now, "lastTransitionTime": "2026-01-01T00:00:00Z"}
    return [
        {
            "type": type,
            "status": status,
            "reason": f"Kubelet{type}",
            "message": f"kubelet reports on {type}",
            **times,
        }
        for type, status in (CONDITIONS | changes).items()
    ]


def small_node(instance):
    node = manifests.pool_node(instance.host, "worker")
    addresses = [
        {"type": "InternalIP", "address": instance.ip},
        {"type": "Hostname", "address": instance.host},
    ]
    return node | {
        "spec": {"providerID": instance.provider_id},
        "status": {"addresses": addresses, "conditions": conditions()},
    }


def node(instance):
    found = small_node(instance)
    meta = found["metadata"]
    meta["labels"] |= {f"topology.example.com/key-{number}": ZONES[0] for number in range(12)}
    meta["labels"] |= {"kubernetes.io/hostname": instance.host, "kubernetes.io/os": "linux"}
    meta["annotations"] |= {
        f"k8s.ovn.org/key-{n}": f'{{"default":"{instance.ip}/23"}}' * (n + 1) for n in range(12)
    }
    meta["annotations"]["machine.openshift.io/machine"] = f"openshift-machine-api/{instance.tags['Name']}"
    sizes = {"cpu": "4", "memory": "16Gi", "pods": "250", "ephemeral-storage": "120Gi"}
    images = [
        {"names": [f"registry.example/release/payload@sha256:{n:064x}"], "sizeBytes": 4 * 10**8}
        for n in range(34)
    ]
    found["status"] |= {"capacity": sizes, "allocatable": dict(sizes), "images": images}
    return found


def machine(instance, machine_set):
    found = manifests.machine(instance.tags["Name"], PROVIDER, providerID=instance.provider_id)
    owner = {"apiVersion": manifests.API_VERSION, "kind": "MachineSet", "controller": True}
    found["metadata"]["labels"] = machine_set["spec"]["template"]["metadata"]["labels"]
    found["metadata"]["ownerReferences"] = [
        owner | {key: machine_set["metadata"][key] for key in ("name", "uid")}
    ]
    return found
