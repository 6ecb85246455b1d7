"""What the Cluster API's conversion webhook does, written apart from the engine."""

import copy
import re

GROUP = "cluster.x-k8s.io"
TIMEOUTS = ("nodeDrainTimeout", "nodeVolumeDetachTimeout", "nodeDeletionTimeout")
OLD_STATUS = ("conditions", "failureReason", "failureMessage", "fullyLabeledReplicas")
READY = {"bootstrapReady": "bootstrapDataSecretCreated", "infrastructureReady": "infrastructureProvisioned"}


def to_v1beta2(old):
    if old["apiVersion"].endswith("/v1beta2"):
        return old
    new = copy.deepcopy(old) | {"apiVersion": f"{GROUP}/v1beta2"}
    spec = new.get("spec", {})
    machine = spec["template"]["spec"] if new["kind"] == "MachineSet" else spec
    if reference := machine.get("infrastructureRef"):
        group = reference["apiVersion"].split("/")[0]
        machine["infrastructureRef"] = {
            "apiGroup": group,
            "kind": reference["kind"],
            "name": reference["name"],
        }
    for name in (timeout for timeout in TIMEOUTS if timeout in machine):
        parts = re.findall(r"(\d+)([hms])", machine.pop(name))
        seconds = sum(int(number) * {"h": 3600, "m": 60, "s": 1}[unit] for number, unit in parts)
        machine.setdefault("deletion", {})[f"{name}Seconds"] = seconds
    if new["kind"] == "MachineSet":
        if order := spec.pop("deletePolicy", None):
            spec["deletion"] = {"order": order}
        if seconds := spec.pop("minReadySeconds", None):
            machine["minReadySeconds"] = seconds
    if status := new.get("status"):
        deprecated = {key: status.pop(key) for key in OLD_STATUS if key in status}
        initialization = {later: status.pop(key) for key, later in READY.items() if key in status}
        status |= status.pop("v1beta2", {})
        status |= {"deprecated": {"v1beta1": deprecated}} if deprecated else {}
        status |= {"initialization": initialization} if initialization else {}
        if "nodeRef" in status:
            status["nodeRef"] = {"name": status["nodeRef"]["name"]}
    return new


def breaches_of_v1beta2(found):
    """What its schema would refuse, or drop."""
    spec, status = found.get("spec", {}), found.get("status", {})
    machine = spec["template"]["spec"] if found["kind"] == "MachineSet" else spec
    moved = (
        {*TIMEOUTS} & {*machine}
        | {"deletePolicy"} & {*spec}
        | {*OLD_STATUS[1:], *READY, "v1beta2"} & {*status}
    )
    moved |= {"apiVersion"} & {*machine.get("infrastructureRef", ())} | {"uid"} & {*status.get("nodeRef", ())}
    yield from (f"{key} is a field of v1beta1" for key in moved)
    for condition in status.get("conditions", []):
        if "severity" in condition or "message" not in condition or not condition.get("reason"):
            yield f"the condition {condition} is malformed"
