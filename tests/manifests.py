"""A small cluster as `oc get -o yaml` shows it, for the tests of dumps."""

import base64
import json

import yaml

from engine.sandbox import manifests
from engine.sandbox.certificates import node_request
from tests.commands import machinelog

PROVIDER = manifests.provider_spec("ami-1")


def at(minute):
    return f"2025-02-17T{10 + minute // 60}:{minute % 60:02}:00Z"


def applied(raw, minute=0, namespace=None, **status):
    meta = {
        "uid": f"{raw['apiVersion']}/{raw['kind']}/{raw['metadata']['name']}",
        "creationTimestamp": at(minute),
    }
    meta |= {"resourceVersion": "1"} | ({"namespace": namespace} if namespace else {})
    return raw | {"metadata": raw["metadata"] | meta, "status": status}


def machine(name, number, node=None, domain="ec2.internal"):
    ip, host = f"10.0.0.{number}", f"ip-10-0-0-{number}"
    addresses = [
        ("InternalIP", ip),
        ("InternalDNS", f"{host}.ec2.internal"),
        ("InternalDNS", f"{host}.{domain}"),
    ]
    launched = {"type": "MachineCreation", "status": "True", "reason": "MachineCreationSucceeded"}
    return applied(
        manifests.machine(name, PROVIDER, providerID=f"aws:///us-east-1a/i-{number}"),
        namespace="openshift-machine-api",
        phase="Running" if node else "Provisioned",
        addresses=[{"type": type, "address": address} for type, address in addresses],
        providerStatus={
            "instanceId": f"i-{number}",
            "instanceState": "running",
            "conditions": [launched | {"lastTransitionTime": at(1)}],
        },
        **({"nodeRef": {"kind": "Node", "name": node}} if node else {}),
    )


def node(number, *roles, domain="ec2.internal", heartbeat=42, **spec):
    ready = {
        "type": "Ready",
        "status": "True",
        "lastTransitionTime": at(5),
        "lastHeartbeatTime": at(heartbeat),
    }
    return applied(
        manifests.pool_node(f"ip-10-0-0-{number}.{domain}", *roles or ["worker"]),
        4,
        conditions=[ready],
        addresses=[{"type": "InternalIP", "address": f"10.0.0.{number}"}],
    ) | {"spec": spec or {"providerID": f"aws:///us-east-1a/i-{number}"}}


def pool(name, count):
    return applied(
        manifests.pool(name), machineCount=count, updatedMachineCount=count, readyMachineCount=count
    )


def serving_csr(name, node, **status):
    spec = {
        "request": base64.b64encode(node_request(node, [node])).decode(),
        "signerName": "kubernetes.io/kubelet-serving",
        "usages": ["digital signature", "server auth"],
        "username": f"system:node:{node}",
        "groups": ["system:nodes", "system:authenticated"],
    }
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    return applied(kind | {"metadata": {"name": name}, "spec": spec}, 5, **status)


def healthy():
    machines = [machine(f"web-{n}", n, f"ip-10-0-0-{n}.ec2.internal") for n in (1, 2)]
    return [*machines, node(1), node(2), pool("worker", 2)]


def as_list(objects):
    return yaml.safe_dump(json.loads(json.dumps({"apiVersion": "v1", "items": objects, "kind": "List"})))


def answer(command, *paths, text=None, flags=()):
    """The JSON that a command gives for these files, or for `text` on standard input."""
    files = [word for path in paths or ["-"] for word in ("-f", path)]
    done = machinelog(command, "-o", "json", *files, *flags, input=text)
    assert done.returncode in (0, 1) and not done.stderr, done.stderr
    return json.loads(done.stdout)


def codes(*paths, **how):
    return [(finding["code"], finding["name"]) for finding in answer("diagnose", *paths, **how)["findings"]]
