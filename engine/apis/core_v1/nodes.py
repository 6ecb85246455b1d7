"""Views of Nodes."""

import msgspec

from engine.apis.kind import Kind
from engine.apis.meta import Metadata, Raw, Wire, WireCondition, WireTaint, read, view_or_set_aside
from statecharts.model import names
from statecharts.model.records import NodeSeen
from statecharts.model.views import Address, NodeView, abridged

# Other annotations are only compared, so a hash will do for a long one.
KEPT_LENGTHS = {names.CONFIG_REASON_ANNOTATION: 1000} | dict.fromkeys(
    (names.LABELS_FROM_MACHINE, names.ANNOTATIONS_FROM_MACHINE, names.TAINTS_FROM_MACHINE), 32_000
)


class NodeSpec(Wire, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[WireTaint, ...] = ()


class NodeStatus(Wire, frozen=True):
    addresses: tuple[Address, ...] = ()
    conditions: tuple[WireCondition, ...] = ()


def node_view(raw: Raw) -> NodeView:
    def bare(meta: Metadata, why: str) -> NodeView:
        """With what it takes to drain it."""
        spec = raw["spec"] if isinstance(raw.get("spec"), dict) else {}
        id, is_cordoned = spec.get("providerID"), spec.get("unschedulable") is True
        id = id[:1000] if isinstance(id, str) else ""
        return NodeView(**meta.identity(), provider_id=id, cordoned=is_cordoned, set_aside=why)

    return view_or_set_aside(raw, _node, bare)


def _node(raw: Raw, meta: Metadata) -> NodeView:
    spec, status = read(raw.get("spec"), NodeSpec, "spec"), read(raw.get("status"), NodeStatus, "status")
    return NodeView(
        **meta.identity(),
        provider_id=spec.provider_id,
        labels=meta.labels,
        annotations={
            key: value[: KEPT_LENGTHS[key]] if key in KEPT_LENGTHS else abridged(value)
            for key, value in meta.annotations.items()
        },
        taints=tuple(each.view() for each in spec.taints),
        cordoned=spec.unschedulable,
        ips=tuple(each.address for each in status.addresses if each.type == "InternalIP"),
        # Some messages carry a running count or a time, and would make a record of every heartbeat.
        conditions=tuple(each.view(with_message=False) for each in status.conditions),
    )


NODES = Kind("Node", "v1", "nodes", node_view, NodeSeen)
