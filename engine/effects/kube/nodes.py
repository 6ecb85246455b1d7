"""Puts a Machine's labels, annotations and taints on its Node, and removes the Node at the end."""

from engine import clock
from engine.apis.kinds import CAPI_MACHINES, MACHINES, NODES
from engine.clients.kube import ApiError, Raw
from engine.effects.context import Context, Declined, Done, Memory, Refused
from engine.effects.preconditions import deleting_machine, node_of
from engine.effects.registry import handles
from statecharts.model.annotations import is_stand_in, stored_value
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import LabelNode, RemoveNode
from statecharts.policies.node_drain import node_deletion_due

MOST_REFUSALS = 3  # the default timeout has nearly always passed, and one error must not leave a Node behind


@handles(LabelNode)
async def label_node(context: Context, effect: LabelNode, memory: Memory) -> Done:
    watched = context.cluster.caches[NODES].entries.get(effect.node.name)
    is_tainting = effect.taints or effect.removed_taints
    raw: Raw | None
    if watched and watched.view.uid == effect.node.uid and memory.attempts == 1 and not is_tainting:
        raw = {"metadata": {"name": effect.node.name, "resourceVersion": str(watched.version)}}
    elif (raw := await context.cluster.fresh(NODES, effect.node)) is None:
        raise Declined(f"Node {effect.node.name} is gone")
    labels = dict.fromkeys(effect.removed_labels) | effect.labels
    annotations = dict.fromkeys(effect.removed_annotations) | _real_annotations(context, effect, memory)
    changes: Raw = {"metadata": {"labels": labels, "annotations": annotations}}
    before = raw.get("spec", {}).get("taints") or []
    taints = {(taint["key"], taint["effect"]): taint for taint in before}
    for taint in effect.removed_taints:
        taints.pop((taint.key, taint.effect), None)
    for taint in effect.taints:
        written = {"key": taint.key, "effect": taint.effect, "value": taint.value}
        taints.setdefault((taint.key, taint.effect), written)
    if list(taints.values()) != before:
        changes["spec"] = {"taints": list(taints.values())}
    await context.cluster.patch(NODES, raw, changes)
    return Done()


def _real_annotations(context: Context, effect: LabelNode, memory: Memory) -> dict[str, str]:
    """The log holds only a hash of most values. They are taken from the Machine, if it still has them."""
    wanted = {key: stored for key, stored in effect.annotations.items() if is_stand_in(stored)}
    if not wanted:
        return effect.annotations
    machine = context.cluster.fleet.machines.get(memory.entity)
    kind = CAPI_MACHINES if machine and machine.view.api == "ClusterAPI" else MACHINES
    if machine is None or (raw := context.cluster.cached(kind, machine.name)) is None:
        raise Declined("the Machine is gone")
    view = kind.view(raw)
    given = view.synced_annotations | view.node_annotations
    real = {key: value for key, value in given.items() if wanted.get(key) == stored_value(key, value)}
    if real.keys() != wanted.keys():
        raise Declined("the Machine's annotations have changed")
    return effect.annotations | real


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
    try:
        await context.cluster.delete(NODES, raw)
    except ApiError as error:
        if error.status not in (404, 409, 429):
            memory.refusals += 1
        due = node_deletion_due(view)
        if due and clock.now() >= due and memory.refusals >= MOST_REFUSALS:
            raise Refused(
                "NodeNotDeleted", f"Node {node.name} is left, after nodeDeletionTimeout: {error}"
            ) from None
        raise
    return Done()
