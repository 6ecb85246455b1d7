"""Puts a Machine's labels, annotations, taints and providerID on its Node, and removes that at the end."""

from engine import clock
from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import CAPI_MACHINES, MACHINES, NODES
from engine.clients.kube import ApiError, Raw
from engine.cluster.machine_list import list_machines
from engine.effects.context import Context, Declined, Done, Refused, handles
from engine.effects.preconditions import deleting_machine, fresh_nodes, node_of, our_machine, ownership_check
from statecharts.model.annotations import is_stand_in, stored_value
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import LabelNode, RemoveNode, SetProviderId
from statecharts.policies.node_drain import node_deletion_due
from statecharts.policies.provider_id import objection

MOST_REFUSALS = 3  # the default timeout has nearly always passed, and one error must not leave a Node behind


@handles(LabelNode)
async def label_node(context: Context, effect: LabelNode) -> None:
    watched = context.cluster.caches[NODES].entries.get(effect.node.name)
    is_tainting = effect.taints or effect.removed_taints
    raw: Raw | None
    if watched and watched.view.uid == effect.node.uid and context.memory.attempts == 1 and not is_tainting:
        raw = {"metadata": {"name": effect.node.name, "resourceVersion": str(watched.version)}}
    elif (raw := await context.cluster.fresh(NODES, effect.node)) is None:
        raise Declined(f"Node {effect.node.name} is gone")
    labels = dict.fromkeys(effect.removed_labels) | effect.labels
    annotations = dict.fromkeys(effect.removed_annotations) | _real_annotations(context, effect)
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


def _real_annotations(context: Context, effect: LabelNode) -> dict[str, str]:
    """The log holds only a hash of most values. They are taken from the Machine, if it still has them."""
    wanted = {key: stored for key, stored in effect.annotations.items() if is_stand_in(stored)}
    if not wanted:
        return effect.annotations
    machine = context.cluster.fleet.machines.get(context.memory.entity)
    kind = CAPI_MACHINES if machine and machine.view.api == "ClusterAPI" else MACHINES
    if machine is None or (raw := context.cluster.cached(kind, machine.name)) is None:
        raise Declined("the Machine is gone")
    view = kind.view(raw)
    given = view.synced_annotations | view.node_annotations
    real = {key: value for key, value in given.items() if wanted.get(key) == stored_value(key, value)}
    if real.keys() != wanted.keys():
        raise Declined("the Machine's annotations have changed")
    return effect.annotations | real


@handles(SetProviderId)
async def set_provider_id(context: Context, effect: SetProviderId) -> Done:
    """Fills in an empty one, which wakes the cloud controller. The taint is never touched."""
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


@handles(RemoveNode)
async def remove_node(context: Context, effect: RemoveNode) -> None:
    view = (await deleting_machine(context, effect.machine)).view
    if (found := await node_of(context, effect.node, view)) is None:
        return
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
            context.memory.refusals += 1
        due = node_deletion_due(view)
        if due and clock.now() >= due and context.memory.refusals >= MOST_REFUSALS:
            message = f"Node {node.name} is left, after nodeDeletionTimeout: {error}"
            raise Refused("NodeNotDeleted", message) from None
        raise
