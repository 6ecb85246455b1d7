"""Fills in a Node's empty providerID, which wakes the cloud controller. The taint is never touched."""

from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import NODES
from engine.cluster.machine_list import list_machines
from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.preconditions import fresh_nodes, our_machine, ownership_check
from engine.effects.registry import handles
from statecharts.model.effects import SetProviderId
from statecharts.policies.provider_id import objection


@handles(SetProviderId)
async def set_provider_id(context: Context, effect: SetProviderId, memory: Memory) -> Done:
    cluster = context.cluster
    view = (await our_machine(context, effect.machine)).view
    id = view.named_instance
    instance = await context.lookups.with_id(effect.access, id) if id else None
    if instance is None or not (await ownership_check(context))(instance, view):
        raise Declined(f"EC2 shows no instance of Machine {view.name}")
    machines = (await context.machines.get("", lambda: list_machines(cluster))).complete_under(view.api)
    nodes = await fresh_nodes(context)
    raw = await cluster.fresh(NODES, effect.node)
    if raw is None:
        raise Declined(f"Node {effect.node.name} is gone")
    node = node_view(raw)
    if node.created < view.created:
        raise Declined(f"Node {node.name} is older than Machine {view.name}")
    if why := objection(node, view, instance, (pair.view for pair in machines), nodes):
        raise Declined(why)
    await cluster.patch(NODES, raw, {"spec": {"providerID": instance.provider_id}})
    return Done(f"Gave Node {node.name} its providerID {instance.provider_id}")
