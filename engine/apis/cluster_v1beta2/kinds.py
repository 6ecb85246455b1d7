"""The v1beta2 of the Cluster API's three kinds. Those of the AWS provider keep their shape."""

from msgspec.structs import replace

from engine.apis.cluster_v1beta1 import machines
from engine.apis.cluster_v1beta2 import fields, status
from engine.apis.cluster_v1beta2.fields import V1BETA2
from engine.apis.kind import Version
from engine.apis.meta import Metadata, Raw, reader
from statecharts.model.configs import CapiClusterView
from statecharts.model.pairing import V
from statecharts.model.views import MachineView, SetView


def _known(meta: Metadata) -> Raw:
    return machines.capi_fields(meta) | {"api_version": V1BETA2}


def _in_v1beta2(view: V) -> V:
    return replace(view, api_version=V1BETA2, unconvertible=fields.in_v1beta2_words(view.unconvertible))


@reader(MachineView, _known)
def _machine(raw: Raw, meta: Metadata) -> MachineView:
    view = _in_v1beta2(machines.read_machine(fields.machine_to_v1beta1(raw), meta))
    return replace(view, synced_annotations=machines.synced_annotations(meta))


@reader(SetView, _known)
def _set(raw: Raw, meta: Metadata) -> SetView:
    return _in_v1beta2(machines.read_set(fields.set_to_v1beta1(raw), meta))


def _cluster(raw: Raw) -> CapiClusterView:
    return replace(machines.cluster_view(raw), api_version=V1BETA2)


MACHINES = Version(
    V1BETA2, _machine, status.machine_status_changes, fields.machine_to_v1beta1, fields.machine_from_v1beta1
)
SETS = Version(V1BETA2, _set, status.set_status_changes, fields.set_to_v1beta1, fields.set_from_v1beta1)
CLUSTERS = Version(V1BETA2, _cluster)
