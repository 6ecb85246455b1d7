"""Deletes a Machine after a spot warning, so that its Node is drained and its set replaces it."""

from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.kube.scaling import delete_machines
from engine.effects.preconditions import our_machine, ownership_check
from engine.effects.registry import handles
from statecharts.model.effects import Evacuate


@handles(Evacuate)
async def evacuate(context: Context, effect: Evacuate, memory: Memory) -> Done:
    (ref,) = effect.victims
    found, belongs = await our_machine(context, ref), await ownership_check(context)
    view = found.view
    instance = (
        await context.lookups.with_id(effect.access, view.named_instance) if view.named_instance else None
    )
    if (
        instance is None
        or not instance.spot
        or not belongs(instance, view)
        or view.is_control_plane
        or view.deleted
    ):
        raise Declined(f"Machine {view.name} is no living worker on a spot instance")
    await delete_machines(context, [found])
    return Done(f"Deleted Machine {view.name}: AWS is taking its spot instance back")
