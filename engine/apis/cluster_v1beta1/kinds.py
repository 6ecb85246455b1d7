"""The kinds of the Cluster API and of its AWS provider."""

from functools import partial

from engine.apis.cluster_v1beta1 import machines, status
from engine.apis.cluster_v1beta1.conversion import CAPA, CAPI
from engine.apis.kind import Kind
from statecharts.model.records import InfraSeen, MachineSeen, SetSeen

_kind = partial(Kind, namespaced=True, keeps_raw=True, part="Cluster API")

CAPI_MACHINES = _kind(
    "CapiMachine",
    CAPI,
    machines.machine_view,
    MachineSeen,
    status.machine_changes,
    status.machine_status_changes,
)
CAPI_SETS = _kind(
    "CapiMachineSet", CAPI, machines.set_view, SetSeen, status.set_changes, status.set_status_changes
)
CAPI_CLUSTERS = _kind("CapiCluster", CAPI, machines.cluster_view)
AWS_MACHINES = _kind(
    "AWSMachine",
    CAPA,
    machines.aws_machine_view,
    InfraSeen,
    status.aws_machine_changes,
    status.aws_machine_status_changes,
)
TEMPLATES = _kind("AWSMachineTemplate", CAPA, machines.template_view, InfraSeen)
AWS_CLUSTERS = _kind("AWSCluster", CAPA, machines.aws_cluster_view)
