"""Fresh reads with which handlers confirm a request, since watches lag and a log can be stale or forged."""

from engine.clients.kube import Raw
from engine.effects.context import Context, Declined
from engine.effects.pairs import Pair, read_owner, read_pair
from engine.sources.kinds import FAMILIES, NODES
from engine.sources.views.nodes import node_view
from statecharts.hostnames import normal
from statecharts.pairing import is_abandoned, may_act_on
from statecharts.views import InstanceView, MachineView, NodeView, Ref, SetView, instance_in


async def our_machine(context: Context, ref: Ref, to_write: bool = False) -> Pair[MachineView]:
    found = await read_pair(context.cluster, FAMILIES["Machine"], ref, to_write=to_write)
    if found is None:
        raise Declined(f"Machine {ref.name} is gone")
    if found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"Machine {ref.name} is not ours to act on")
    return found


async def deleting_machine(context: Context, ref: Ref, to_write: bool = False) -> Pair[MachineView]:
    found = await our_machine(context, ref, to_write)
    if not found.view.deleted or await is_abandoned_now(context, found.view):
        raise Declined(f"Machine {ref.name} is not being deleted")
    return found


async def is_abandoned_now(context: Context, view: MachineView) -> bool:
    if view.twin is None or bool(view.deleted) == bool(view.twin.deleted):
        return False
    owner = await read_owner(context.cluster, view)
    return is_abandoned(view, owner.view if owner else None)


async def our_set(context: Context, ref: Ref) -> Pair[SetView]:
    found = await context.sets.get(ref, lambda: read_pair(context.cluster, FAMILIES["MachineSet"], ref))
    if found is None or found.view.deleted:
        raise Declined(f"MachineSet {ref.name} is deleted")
    if found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"MachineSet {ref.name} is not ours to act on")
    return found


async def node_of(context: Context, ref: Ref, machine: MachineView) -> tuple[Raw, NodeView] | None:
    """None if it is gone."""
    raw = await context.cluster.fresh(NODES, ref)
    if raw is None:
        return None
    if not is_node_of(node := node_view(raw), machine):
        raise Declined(f"Node {node.name} is not this Machine's")
    return raw, node


def host_names(view: MachineView, instance: InstanceView | None) -> set[str]:
    """A Node that is not linked may have one of these: a new one, or a second instance's."""
    names = [*view.addresses_of("InternalDNS"), instance.private_dns if instance else ""]
    return {normal(each) for each in names if each}


def is_node_of(node: NodeView, machine: MachineView) -> bool:
    """By the two objects alone: the providerID where both have one, else the published link or the IP."""
    if node.provider_id and machine.named_instance:
        return instance_in(node.provider_id) == machine.named_instance
    if machine.node:
        return machine.node.name == node.name and machine.node.uid in ("", node.uid)
    return any(each.address in node.ips for each in machine.addresses)
