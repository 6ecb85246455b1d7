"""The v1beta2 of the Cluster API's three kinds. Those of the AWS provider keep their shape."""

from collections.abc import Callable

from msgspec.structs import replace

from engine.apis.cluster_v1beta1 import machines
from engine.apis.cluster_v1beta2 import fields, status
from engine.apis.cluster_v1beta2.fields import V1BETA2
from engine.apis.kind import Version
from engine.apis.meta import Metadata, Raw, view_or_set_aside
from statecharts.model.configs import CapiClusterView
from statecharts.model.pairing import V
from statecharts.model.views import MachineView, SetView


def _reader(type: type[V], parse: Callable[[Raw, Metadata], V]) -> Callable[[Raw], V]:
    def whole(raw: Raw, meta: Metadata) -> V:
        view = parse(raw, meta)
        return replace(view, api_version=V1BETA2, unconvertible=fields.in_v1beta2_words(view.unconvertible))

    def bare(meta: Metadata, why: str) -> V:
        return type(**machines.capi_fields(meta), api_version=V1BETA2, set_aside=why)

    return lambda raw: view_or_set_aside(raw, whole, bare)


def _machine(raw: Raw, meta: Metadata) -> MachineView:
    view = machines.read_machine(fields.machine_to_v1beta1(raw), meta)
    return replace(view, synced_annotations=machines.synced_annotations(meta))


def _set(raw: Raw, meta: Metadata) -> SetView:
    return machines.read_set(fields.set_to_v1beta1(raw), meta)


def _cluster(raw: Raw) -> CapiClusterView:
    return replace(machines.cluster_view(raw), api_version=V1BETA2)


MACHINES = Version(
    V1BETA2,
    _reader(MachineView, _machine),
    status.machine_status_changes,
    fields.machine_to_v1beta1,
    fields.machine_from_v1beta1,
)
SETS = Version(
    V1BETA2, _reader(SetView, _set), status.set_status_changes, fields.set_to_v1beta1, fields.set_from_v1beta1
)
CLUSTERS = Version(V1BETA2, _cluster)
