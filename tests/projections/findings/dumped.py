"""Clusters as a dump holds them, diagnosed in this process."""

import base64
import json
from datetime import datetime

from engine.apis.kinds import KINDS
from engine.sandbox import manifests
from engine.sandbox.certificates import node_request
from engine.sources.dumps.dump import Dump
from engine.sources.dumps.history import play
from statecharts.model import names
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.manifests import PROVIDER, applied, at, machine, node, pool

NAMESPACE = "openshift-machine-api"


def fleet_of(objects, minute=600, is_listing=False):
    dump, fleet = Dump("a test", listed=set(KINDS), is_of_files=not is_listing), Fleet()
    for raw in json.loads(json.dumps(objects)):
        dump.add(next(kind for kind in KINDS if kind.name == raw["kind"]), raw)
    now = datetime.fromisoformat(at(minute)), "--now"
    play([dump], now, lambda record: apply(fleet, record) or True)
    return fleet


def host(number):
    return f"ip-10-0-0-{number}.ec2.internal"


def machine_set(replicas, provider=PROVIDER):
    return applied(manifests.machine_set("web", replicas, provider), namespace=NAMESPACE)


def owned(each):
    owner = machine_set(0)
    reference = {"kind": "MachineSet", "name": "web", "uid": owner["metadata"]["uid"], "controller": True}
    each["metadata"] |= {"ownerReferences": [reference], "labels": owner["spec"]["selector"]["matchLabels"]}
    return each


def cluster(size=2):
    """By name. It is healthy."""
    objects = [machine_set(size), pool("worker", size)]
    for number in range(1, size + 1):
        its_node, its_machine = node(number), owned(machine(f"web-{number}", number, host(number)))
        its_machine["status"]["nodeRef"]["uid"] = its_node["metadata"]["uid"]
        objects += [its_machine, its_node]
    return {each["metadata"]["name"]: json.loads(json.dumps(each)) for each in objects}


def silence(its_node, status="Unknown", message="Kubelet stopped posting node status."):
    ready = {"type": "Ready", "status": status, "message": message, "lastTransitionTime": at(100)}
    its_node["status"]["conditions"] = [ready]


def failed(name, provider=PROVIDER, error="spec.providerSpec.value.subnet: there is no such subnet"):
    return applied(manifests.machine(name, provider), namespace=NAMESPACE, phase="Failed", errorMessage=error)


def client_csr(name, node_name, minute=110):
    spec = {
        "request": base64.b64encode(node_request(node_name, [])).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client-kubelet",
        "usages": ["digital signature", "client auth"],
        "username": names.BOOTSTRAPPER,
        "groups": list(names.BOOTSTRAPPER_GROUPS),
    }
    kind = {"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest"}
    return applied(kind | {"metadata": {"name": name}, "spec": spec}, minute)
