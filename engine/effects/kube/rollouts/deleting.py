"""Deletes the replacements that are not needed, or whose set has gone."""

from engine.apis.kinds import FAMILIES
from engine.cluster.pairs import Pair, read_pair
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.kube.rollouts.fresh import look_at_node, read_rollout
from engine.effects.kube.rollouts.workloads import note_drain
from engine.effects.preconditions import our_machine
from engine.effects.writes import delete_machines
from projections.wording import some
from statecharts.model.effects import DeleteReplacements
from statecharts.model.views import MachineView
from statecharts.policies.rollouts.machine import Removable
from statecharts.policies.rollouts.replacements import is_outside


@handles(DeleteReplacements)
async def delete_replacements(context: Context, effect: DeleteReplacements) -> Done:
    async with context.rolling:
        found = await (_needless if effect.machine_set.uid else _without_a_set)(context, effect)
        if not found:
            raise Declined("fresh reads show that they are needed or held, or have to wait their turn")
        await delete_machines(context, found)
    return Done(f"Deleted {some([pair.view.name for pair in found])}, which the rollout no longer needs")


async def _needless(context: Context, effect: DeleteReplacements) -> list[Pair[MachineView]]:
    fresh = await read_rollout(context, effect.machine_set, effect.machines, to_drain=True)
    going = [machine for machine in fresh.to_delete if machine.ref in effect.machines]
    if going:
        await note_drain(context, fresh, going[0])
    return [fresh.objects[machine.name] for machine in going]


async def _without_a_set(context: Context, effect: DeleteReplacements) -> list[Pair[MachineView]]:
    machine_set = await read_pair(context.cluster, FAMILIES["MachineSet"], effect.machine_set, whole=True)
    if machine_set and not machine_set.view.deleted:
        return []
    left = []
    for ref in effect.machines:
        found = await our_machine(context, ref)
        if is_outside(found.view) and found.view.replacement_for == effect.machine_set.name:
            machine = Removable(context.cluster.fleet, found.view)
            await look_at_node(context, machine)
            if machine.hold:
                raise NotYet("Held", f"Its set is gone, but it is held back, since {machine.hold}")
            left.append(found)
    return left
