"""Which Nodes must be drained before an instance ends. The core and the fresh checks share these rules.

Doubt about a link withholds labels and certificates. It never withholds a drain, so this asks for less.
"""

from collections.abc import Sequence
from datetime import datetime, timedelta
from typing import NamedTuple, Self

from statecharts.model import names
from statecharts.model.ec2 import InstanceView, instance_in
from statecharts.model.views import MachineView, NodeView, Ref


class Host(NamedTuple):
    """What tells a Machine's Node from others."""

    instance_id: str
    ips: Sequence[str]
    launched: datetime
    links: Sequence[Ref | None] = ()

    @classmethod
    def from_ec2(cls, instance: InstanceView, *links: Ref | None) -> Self:
        return cls(instance.id, instance.internal_ips, instance.launched, links)

    @classmethod
    def from_status(cls, view: MachineView) -> Self:
        return cls(view.named_instance, view.addresses_of("InternalIP"), view.created, (view.node,))


def is_node_of(node: NodeView, host: Host) -> bool:
    """By its providerID. If that names no instance, by a link or by its IP.

    IPs are reused, so a Node that is older than the instance must be Ready. A restart renews a launch time.
    """
    if (id := instance_in(node.provider_id)) and host.instance_id:
        return id == host.instance_id
    if any(link and link.name == node.name and link.uid in ("", node.uid) for link in host.links):
        return True
    is_alive = node.is_ready or node.created >= host.launched.replace(microsecond=0)
    return is_alive and not set(node.ips).isdisjoint(host.ips)


def drained_nodes(view: MachineView) -> list[str]:
    """Their UIDs."""
    return list(filter(None, view.annotations.get(names.DRAINED_ANNOTATION, "").split(",")))


def is_drained(node: NodeView, view: MachineView) -> bool:
    """A Node that was uncordoned since may have taken new pods."""
    return node.cordoned and node.uid in drained_nodes(view)


def skips_drain(view: MachineView) -> bool:
    return names.SKIP_DRAIN_ANNOTATION in view.annotations


def skips_pre_drain_hooks(view: MachineView) -> bool:
    """The Cluster API waits for them even where it does not drain."""
    return skips_drain(view) and view.api == "MachineAPI"


def node_deletion_due(view: MachineView) -> datetime | None:
    if not view.deleted or not view.node_deletion_timeout:
        return None
    return view.deleted + timedelta(seconds=view.node_deletion_timeout)
