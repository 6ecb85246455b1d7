"""Views of Nodes."""

import msgspec

from engine.sources.views.metadata import (
    Metadata,
    Raw,
    Wire,
    WireCondition,
    WireTaint,
    read,
    view_or_set_aside,
)
from statecharts.names import CONFIG_REASON_ANNOTATION
from statecharts.views import Address, NodeView, abridged


class NodeSpec(Wire, frozen=True):
    provider_id: str = msgspec.field(default="", name="providerID")
    unschedulable: bool = False
    taints: tuple[WireTaint, ...] = ()


class NodeStatus(Wire, frozen=True):
    addresses: tuple[Address, ...] = ()
    conditions: tuple[WireCondition, ...] = ()


def node_view(raw: Raw) -> NodeView:
    return view_or_set_aside(raw, _node, lambda meta, why: NodeView(**meta.identity(), set_aside=why))


def _node(raw: Raw, meta: Metadata) -> NodeView:
    spec, status = read(raw.get("spec"), NodeSpec, "spec"), read(raw.get("status"), NodeStatus, "status")
    return NodeView(
        **meta.identity(),
        provider_id=spec.provider_id,
        labels=meta.labels,
        annotations={
            key: value[:1000] if key == CONFIG_REASON_ANNOTATION else abridged(value)
            for key, value in meta.annotations.items()
        },
        taints=tuple(each.view() for each in spec.taints),
        cordoned=spec.unschedulable,
        ips=tuple(each.address for each in status.addresses if each.type == "InternalIP"),
        # Some messages carry a running count or a time, and would make a record of every heartbeat.
        conditions=tuple(each.view(with_message=False) for each in status.conditions),
    )
