"""Small stand-ins for the Machine API's set and Machine controllers, written from their observed behaviour.

`api` has `list`, `create`, `patch` and `delete`, as the sandbox's client does.
"""

import itertools

from engine import clock
from engine.sandbox.kube import MACHINES, NODES, PODS, SETS

FINALIZER = "machine.machine.openshift.io"
MARK = "machine.openshift.io/delete-machine"


def name_of(raw):
    return raw["metadata"]["name"]


class SetController:
    def __init__(self, api):
        self.api, self._numbers = api, itertools.count(1)

    def tick(self):
        for machine_set in self.api.list(SETS):
            if "deletionTimestamp" not in machine_set["metadata"]:
                self._reconcile(machine_set)

    def _reconcile(self, machine_set):
        spec, own = machine_set["spec"], {key: machine_set["metadata"][key] for key in ("name", "uid")}
        own |= {"apiVersion": machine_set["apiVersion"], "kind": "MachineSet", "controller": True}
        members = []
        for machine in sorted(self.api.list(MACHINES), key=name_of):
            meta = machine["metadata"]
            owners = [owner["uid"] for owner in meta.get("ownerReferences", []) if owner.get("controller")]
            is_selected = spec["selector"]["matchLabels"].items() <= meta.get("labels", {}).items()
            if is_selected and "deletionTimestamp" not in meta and owners in ([], [own["uid"]]):
                members.append(machine)
                if not owners:
                    self.api.patch(f"{MACHINES}/{meta['name']}", {"metadata": {"ownerReferences": [own]}})
        for _ in range(spec["replicas"] - len(members)):
            meta = spec["template"]["metadata"] | {"name": f"{own['name']}-stock{next(self._numbers)}"}
            made = {"apiVersion": own["apiVersion"], "kind": "Machine", "spec": spec["template"]["spec"]}
            self.api.create(MACHINES, made | {"metadata": meta | {"ownerReferences": [own]}})
        for victim in _ranked(members, spec.get("deletePolicy"))[: max(len(members) - spec["replicas"], 0)]:
            self.api.delete(f"{MACHINES}/{name_of(victim)}")
        if machine_set.get("status", {}).get("replicas") != len(members):
            self.api.patch(f"{SETS}/{own['name']}/status", {"status": {"replicas": len(members)}})


def _ranked(members, policy):
    if policy in ("Newest", "Oldest"):
        members = sorted(
            members, key=lambda m: m["metadata"]["creationTimestamp"], reverse=policy == "Newest"
        )
    else:
        members = sorted(members, key=lambda machine: "nodeRef" in machine.get("status", {}))

    def is_marked(raw):
        return raw["metadata"].get("annotations", {}).get(MARK) or raw.get("status", {}).get("errorMessage")

    return sorted(members, key=lambda machine: not is_marked(machine))


class MachineController:
    """With the one that links Nodes. Its drain heeds no budget.

    `cloud.launch` gives an id, an IP and a host name, or None for a bad spec. `cloud.names` gives the Name
    tags of all instances, of those that are terminated too.
    """

    def __init__(self, api, cloud):
        self.api, self.cloud = api, cloud

    def tick(self):
        nodes = {node["spec"].get("providerID"): node for node in self.api.list(NODES)}
        for machine in self.api.list(MACHINES):
            path, status = f"{MACHINES}/{name_of(machine)}", machine.get("status", {})
            node = nodes.get(machine["spec"].get("providerID", "none"))
            if "deletionTimestamp" in machine["metadata"]:
                self._delete(path, status, node)
            elif "phase" not in status:
                self._launch(path, machine)
            elif node:
                self._link(path, machine, node)

    def _link(self, path, machine, node):
        labels = machine["spec"].get("metadata", {}).get("labels", {})
        if not labels.items() <= node["metadata"].get("labels", {}).items():
            self.api.patch(f"{NODES}/{name_of(node)}", {"metadata": {"labels": labels}})
        if "nodeRef" not in machine["status"]:
            link = {"kind": "Node", "name": name_of(node), "uid": node["metadata"]["uid"]}
            self.api.patch(f"{path}/status", {"status": {"phase": "Running", "nodeRef": link}})

    def _launch(self, path, machine):
        self.api.patch(path, {"metadata": {"finalizers": [FINALIZER]}})
        status = {"phase": "Failed", "errorReason": "InvalidConfiguration", "errorMessage": "no such type"}
        if name_of(machine) in self.cloud.names():  # it takes that instance for this Machine's
            status["errorMessage"] = "the instance with its name is terminated"
        elif launched := self.cloud.launch(name_of(machine), machine["spec"]["providerSpec"]["value"]):
            id, ip, host = launched
            self.api.patch(path, {"spec": {"providerID": f"aws:///us-east-1a/{id}"}})
            status = {
                "phase": "Provisioned",
                "providerStatus": {"instanceId": id, "instanceState": "running"},
                "addresses": [
                    {"type": "InternalIP", "address": ip},
                    {"type": "InternalDNS", "address": host},
                ],
            }
        self.api.patch(f"{path}/status", {"status": status})

    def _is_drained(self, node):
        if not node["spec"].get("unschedulable"):
            self.api.patch(f"{NODES}/{name_of(node)}", {"spec": {"unschedulable": True}})
        pods = [
            pod["metadata"] for pod in self.api.list(PODS) if pod["spec"].get("nodeName") == name_of(node)
        ]
        pods = [
            pod
            for pod in pods
            if "DaemonSet" not in [owner["kind"] for owner in pod.get("ownerReferences", [])]
        ]
        for pod in pods:
            if "deletionTimestamp" not in pod:
                self.api.delete(f"/api/v1/namespaces/{pod['namespace']}/pods/{pod['name']}")
        return not pods

    def _delete(self, path, status, node):
        instance = status.get("providerStatus", {}).get("instanceId")
        if node and not status.get("conditions"):
            if self._is_drained(node):
                drained = {"type": "Drained", "status": "True", "lastTransitionTime": clock.stamp()}
                self.api.patch(f"{path}/status", {"status": {"phase": "Deleting", "conditions": [drained]}})
        elif instance is None or self.cloud.terminate(instance):
            if node:
                self.api.delete(f"{NODES}/{name_of(node)}")
            self.api.patch(path, {"metadata": {"finalizers": None}})
