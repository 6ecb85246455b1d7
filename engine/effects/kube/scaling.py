"""Creates, adopts and deletes the Machines of a set."""

import asyncio

from engine.clients.kube import ApiError, Raw
from engine.effects.checks import our_set
from engine.effects.context import Context, Declined, Done, Memory
from engine.sources.kinds import MACHINES, MAPI
from engine.sources.views.machine_api import machine_view
from statecharts.effects import AdoptMachine, CreateMachine, ScaleDown
from statecharts.names import MACHINE_FINALIZER
from statecharts.policies.scaling import is_member, victims
from statecharts.views import Ref, SetView


async def create_machine(context: Context, effect: CreateMachine, memory: Memory) -> Done:
    raw, view = await our_set(context, effect.machine_set)
    if memory.attempts > 1 and await context.cluster.fresh(MACHINES, Ref(effect.name)):
        return Done()
    if view.invalid or view.replicas < effect.replicas:
        raise Declined(view.invalid or f"the set now wants {view.replicas} replicas")
    template = raw["spec"]["template"]
    metadata = {
        "name": effect.name,
        "generateName": f"{view.name}-",
        "labels": view.template_labels,
        "annotations": template["metadata"].get("annotations") or {},
        "ownerReferences": [_owner(view)],
    }
    spec = template["spec"]
    if spec.get("authoritativeAPI", "MachineAPI") == "MachineAPI":
        metadata["finalizers"] = [MACHINE_FINALIZER]
    await context.cluster.create(
        MACHINES, {"apiVersion": MAPI, "kind": "Machine", "metadata": metadata, "spec": spec}
    )
    return Done()


async def adopt_machine(context: Context, effect: AdoptMachine, memory: Memory) -> Done:
    _, machine_set = await our_set(context, effect.machine_set)
    async with context.cluster.editing(MACHINES, effect.machine.name):
        raw = await context.cluster.fresh(MACHINES, effect.machine)
        if raw is None or (view := machine_view(raw)).owner or not is_member(view, machine_set):
            raise Declined(f"Machine {effect.machine.name} is no longer free to adopt")
        others = [
            each for each in raw["metadata"].get("ownerReferences") or [] if each["uid"] != machine_set.uid
        ]
        await context.cluster.patch(
            MACHINES, raw, {"metadata": {"ownerReferences": [*others, _owner(machine_set)]}}
        )
    return Done()


async def scale_down(context: Context, effect: ScaleDown, memory: Memory) -> Done:
    """Chooses again from a fresh list: the autoscaler marks its victim just before it lowers the count."""
    _, machine_set = await our_set(context, effect.machine_set)
    listed = {raw["metadata"]["uid"]: raw for raw in await context.cluster.fresh_list(MACHINES)}
    chosen = victims(map(machine_view, listed.values()), machine_set)
    confirmed = [each for each in chosen if Ref(each.name, each.uid) in effect.victims]
    if not confirmed:
        raise Declined("a fresh list shows other Machines to remove, or none")
    await delete_machines(context, [listed[each.uid] for each in confirmed])
    return Done(f"Deleted {', '.join(each.name for each in confirmed)}")


async def delete_machines(context: Context, machines: list[Raw]) -> None:
    """Each only if it is still as it was read."""
    deletions = (context.cluster.delete(MACHINES, each) for each in machines)
    for error in await asyncio.gather(*deletions, return_exceptions=True):
        if error and not (isinstance(error, ApiError) and error.object_is_absent):
            raise error


def _owner(view: SetView) -> Raw:
    identity = {"apiVersion": MAPI, "kind": "MachineSet", "name": view.name, "uid": view.uid}
    return identity | {"controller": True, "blockOwnerDeletion": True}
