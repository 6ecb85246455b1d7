"""Draining Nodes with their pods, budgets and Events, and the dump that holds them."""

import json

from tests.manifests import as_list, at, healthy

NODE, OTHER = "ip-10-0-0-1.ec2.internal", "ip-10-0-0-2.ec2.internal"
MCO, MAPI = "machineconfiguration.openshift.io/", "openshift-machine-api"
SECRET = "hunter2"
PODS, EVENTS = "namespaces/shop/core/pods.yaml", "namespaces/shop/core/events.yaml"
BUDGETS = "namespaces/shop/policy/poddisruptionbudgets.yaml"


def deleting():
    objects = healthy()
    objects[0]["metadata"] |= {"deletionTimestamp": at(10), "finalizers": ["machine.machine.openshift.io"]}
    objects[0]["status"]["phase"] = "Deleting"
    return objects


def degraded():
    objects = healthy()
    said = {"state": "Degraded", "reason": f"failed to drain node: {NODE} after 1 hour"}
    said |= {"desiredDrain": "drain-new", "lastAppliedDrain": "uncordon-old", "desiredConfig": "new"}
    objects[2]["metadata"]["annotations"] |= {MCO + key: value for key, value in said.items()}
    return objects


def pod(name="db-0", on=NODE, phase="Running", ready="True", **meta):
    container = {"name": "db", "args": [SECRET], "env": [{"name": "KEY", "value": f"a\n\n{SECRET}"}]}
    annotations = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(container)}
    meta = {"name": name, "namespace": "shop", "labels": {"app": "db"}, "annotations": annotations} | meta
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": meta,
        "spec": {"containers": [container]} | ({"nodeName": on} if on else {}),
        "status": {"phase": phase, "conditions": [{"type": "Ready", "status": ready}]},
    }


def budget(name="db", allowed=0, pods=3, well=2, needed=2, conditions=(), **spec):
    counts = {"expectedPods": pods, "currentHealthy": well, "desiredHealthy": needed}
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": "db"}}} | (spec or {"minAvailable": needed}),
        "status": counts | {"disruptionsAllowed": allowed, "conditions": list(conditions)},
    }


def event(name, reason, message, minute=30):
    about = {"kind": "Pod", "namespace": "shop", "name": name}
    said = {"reason": reason, "message": message, "lastTimestamp": at(minute)}
    return {"apiVersion": "v1", "kind": "Event", "involvedObject": about} | said


def write(folder, objects, files):
    for path, held in ({"objects.yaml": objects} | files).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(held if isinstance(held, str) else as_list(held))
    return folder
