"""Deletes a Machine after a spot warning, so that its Node is drained and its set replaces it."""

from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.kube.scaling import delete_machines
from engine.effects.preconditions import our_machine, ownership_check
from engine.effects.registry import handles
from statecharts.model.effects import Evacuate


@handles(Evacuate)
async def evacuate(context: Context, effect: Evacuate, memory: Memory) -> Done:
    (ref,) = effect.victims
    found = await our_machine(context, ref)
    belongs = await ownership_check(context)
    view, id = found.view, found.view.named_instance
    instance = await context.lookups.with_id(effect.access, id) if id else None
    is_on_spot = instance is not None and instance.spot and belongs(instance, view)
    if not is_on_spot or view.is_control_plane or view.deleted:
        raise Declined(f"Machine {view.name} is no living worker on a spot instance")
    await delete_machines(context, [found])
    return Done(f"Deleted Machine {view.name}: AWS is taking its spot instance back")
