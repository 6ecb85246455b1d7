"""The Machine and the AWSMachine that a set makes from its templates."""

from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI
from engine.apis.cluster_v1beta1.propagation import receipt
from engine.apis.kind import owner_reference
from engine.apis.machine_v1beta1.templates import from_template
from engine.apis.meta import Raw
from statecharts.model import names
from statecharts.model.views import MachineView, SetView


def new_machine(machine_set: Raw, view: SetView, name: str) -> Raw:
    machine = from_template(CAPI, machine_set, view, name)
    machine["metadata"]["finalizers"] = [names.CAPI_MACHINE_FINALIZER]
    machine["metadata"]["annotations"] |= receipt(machine_set["spec"]["template"])
    own = {"apiVersion": CAPA, "kind": "AWSMachine", "name": name, "namespace": view.namespace}
    return machine | {"spec": machine["spec"] | {"infrastructureRef": own}}


def new_aws_machine(aws_template: Raw, view: MachineView) -> Raw:
    template = aws_template["spec"]["template"]
    given = template.get("metadata") or {}
    origin = {
        "cluster.x-k8s.io/cloned-from-name": aws_template["metadata"]["name"],
        "cluster.x-k8s.io/cloned-from-groupkind": f"AWSMachineTemplate.{CAPA.partition('/')[0]}",
    }
    metadata = {
        "name": view.infra_name,
        "labels": (given.get("labels") or {}) | view.labels,
        "annotations": (given.get("annotations") or {}) | origin,
        "ownerReferences": [owner_reference(CAPI, "Machine", view)],
        "finalizers": [names.AWS_MACHINE_FINALIZER],
    }
    spec = {key: value for key, value in template["spec"].items() if key not in ("providerID", "instanceID")}
    return {"apiVersion": CAPA, "kind": "AWSMachine", "metadata": metadata, "spec": spec}
