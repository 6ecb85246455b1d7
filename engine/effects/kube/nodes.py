"""Puts a Machine's labels, annotations and taints on its Node, and removes the Node at the end."""

from engine.apis.kinds import NODES
from engine.clients.kube import Raw
from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.preconditions import deleting_machine, node_of
from engine.effects.registry import handles
from statecharts.model.effects import LabelNode, RemoveNode
from statecharts.model.views import instance_in


@handles(LabelNode)
async def label_node(context: Context, effect: LabelNode, memory: Memory) -> Done:
    watched = context.cluster.caches[NODES].entries.get(effect.node.name)
    raw: Raw | None
    if watched and watched.view.uid == effect.node.uid and memory.attempts == 1 and not effect.taints:
        raw = {"metadata": {"name": effect.node.name, "resourceVersion": str(watched.version)}}
    elif (raw := await context.cluster.fresh(NODES, effect.node)) is None:
        raise Declined(f"Node {effect.node.name} is gone")
    changes: Raw = {"metadata": {"labels": effect.labels, "annotations": effect.annotations}}
    taints = raw.get("spec", {}).get("taints") or []
    present = {(each["key"], each["effect"]) for each in taints}
    lacking = {
        (t.key, t.effect): t.value for t in reversed(effect.taints) if (t.key, t.effect) not in present
    }
    if lacking:
        added = [
            {"key": key, "effect": how, "value": value} for (key, how), value in reversed(lacking.items())
        ]
        changes["spec"] = {"taints": taints + added}
    await context.cluster.patch(NODES, raw, changes)
    return Done()


@handles(RemoveNode)
async def remove_node(context: Context, effect: RemoveNode, memory: Memory) -> Done:
    view = (await deleting_machine(context, effect.machine)).view
    if (found := await node_of(context, effect.node, view, memory.entity)) is None:
        return Done()
    raw, node = found
    if id := instance_in(node.provider_id) or view.named_instance:
        instance = await context.lookups.with_id(effect.access, id)
        if instance and not instance.is_ending:
            raise Declined(f"the instance of Node {node.name}, {id}, is {instance.state}")
        known = context.cluster.fleet.instances.get(id)
        if instance is None and node.is_ready and not (known and known.is_ending):
            raise Declined(f"Node {node.name} is Ready, though EC2 does not list its instance {id}")
    await context.cluster.delete(NODES, raw)
    return Done()
