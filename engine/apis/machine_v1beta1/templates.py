"""The Machine that a set makes from its template."""

from engine.apis.kind import owner_reference
from engine.apis.machine_v1beta1.machines import MAPI
from engine.apis.meta import Raw
from statecharts.model.names import MACHINE_FINALIZER
from statecharts.model.views import SetView


def new_machine(machine_set: Raw, view: SetView, name: str) -> Raw:
    machine = from_template(MAPI, machine_set, view, name)
    if view.template_authority != "ClusterAPI":
        machine["metadata"]["finalizers"] = [MACHINE_FINALIZER]
    return machine


def from_template(api_version: str, machine_set: Raw, view: SetView, name: str) -> Raw:
    template = machine_set["spec"]["template"]
    metadata = {
        "name": name,
        "generateName": f"{view.name}-",
        "labels": view.template_labels,
        "annotations": dict((template.get("metadata") or {}).get("annotations") or {}),
        "ownerReferences": [owner_reference(api_version, "MachineSet", view)],
    }
    return {"apiVersion": api_version, "kind": "Machine", "metadata": metadata, "spec": template["spec"]}
