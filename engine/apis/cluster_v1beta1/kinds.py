"""The kinds of the Cluster API and of its AWS provider."""

from collections.abc import Callable
from typing import Any

from engine.apis.cluster_v1beta1 import machines, status
from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI
from engine.apis.kind import Kind
from engine.apis.meta import Raw
from statecharts.model.records import ConfigSeen, InfraSeen, MachineSeen, ObjectSeen, SetSeen


def _kind(
    name: str, version: str, view: Callable[[Raw], Any], record: type[ObjectSeen], **writing: Any
) -> Kind:
    written, part = name.removeprefix("Capi"), "Cluster API"
    shared: dict[str, Any] = {"namespaced": True, "keeps_raw": True, "written": written, "part": part}
    return Kind(name, version, f"{written.lower()}s", view, record, **shared, **writing)


CAPI_MACHINES = _kind(
    "CapiMachine",
    CAPI,
    machines.machine_view,
    MachineSeen,
    patch=status.machine_changes,
    status_patch=status.machine_status_changes,
)
CAPI_SETS = _kind(
    "CapiMachineSet",
    CAPI,
    machines.set_view,
    SetSeen,
    patch=status.set_changes,
    status_patch=status.set_status_changes,
)
CAPI_CLUSTERS = _kind("CapiCluster", CAPI, machines.cluster_view, ConfigSeen)
AWS_MACHINES = _kind(
    "AWSMachine",
    CAPA,
    machines.aws_machine_view,
    InfraSeen,
    patch=status.aws_machine_changes,
    status_patch=status.aws_machine_status_changes,
)
TEMPLATES = _kind("AWSMachineTemplate", CAPA, machines.template_view, InfraSeen)
AWS_CLUSTERS = _kind("AWSCluster", CAPA, machines.aws_cluster_view, ConfigSeen)
