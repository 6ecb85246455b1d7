"""Fresh reads with which handlers confirm a request, since watches lag and a log can be stale or forged."""

from engine.clients.kube import Raw
from engine.effects.context import Context, Declined
from engine.sources.kinds import MACHINES, SETS
from engine.sources.views.machine_api import machine_view, set_view
from statecharts.authority import may_act_on
from statecharts.views import MachineView, NodeView, Ref, SetView, instance_in


async def our_machine(context: Context, ref: Ref) -> tuple[Raw, MachineView]:
    raw = await context.cluster.fresh(MACHINES, ref)
    if raw is None:
        raise Declined(f"Machine {ref.name} is gone")
    view = machine_view(raw)
    if not may_act_on(view):
        raise Declined(f"Machine {ref.name} is not ours to act on")
    return raw, view


async def deleting_machine(context: Context, ref: Ref) -> tuple[Raw, MachineView]:
    raw, view = await our_machine(context, ref)
    if not view.deleted:
        raise Declined(f"Machine {ref.name} is not being deleted")
    return raw, view


async def our_set(context: Context, ref: Ref) -> tuple[Raw, SetView]:
    raw = await context.sets.get(ref, lambda: context.cluster.fresh(SETS, ref))
    if raw is None or (view := set_view(raw)).deleted:
        raise Declined(f"MachineSet {ref.name} is deleted")
    if not may_act_on(view):
        raise Declined(f"MachineSet {ref.name} is not ours to act on")
    return raw, view


def is_node_of(node: NodeView, machine: MachineView) -> bool:
    """By the two objects alone: the providerID where both have one, else the published link or the IP."""
    if node.provider_id and machine.named_instance:
        return instance_in(node.provider_id) == machine.named_instance
    if machine.node:
        return machine.node.name == node.name and machine.node.uid in ("", node.uid)
    return any(each.address in node.ips for each in machine.addresses)
