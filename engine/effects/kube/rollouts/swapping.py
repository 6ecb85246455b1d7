"""Lets a replacement into its set in place of an old Machine, or takes back the mark on that Machine."""

from engine.apis.kind import reference
from engine.apis.kinds import CAPI_SETS, FAMILIES, SETS
from engine.clients.kube import Raw
from engine.cluster.pairs import Pair, read_pair
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.kube.rollouts.creating import node_labels
from engine.effects.kube.rollouts.fresh import FreshRollout, read_rollout
from engine.effects.kube.rollouts.workloads import note_drain
from engine.effects.writes import all_of, annotate
from projections.wording import some
from statecharts.model import effects, names
from statecharts.model.pairing import may_act_on, object_in
from statecharts.model.views import MachineView
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.replacements import withheld_labels

DELETE_MARKS = {"MachineAPI": names.DELETE_ANNOTATIONS[0], "ClusterAPI": names.CAPI_DELETE_ANNOTATION}


@handles(effects.SwapMachines)
async def swap_machines(context: Context, effect: effects.SwapMachines) -> Done:
    # The second lock makes a mark last until its swap ends.
    async with context.rolling, context.cluster.editing(SETS, effect.machine_set.name):
        return await _swap(context, effect)


async def _swap(context: Context, effect: effects.SwapMachines) -> Done:
    """Wherever it is cut short, what it has written keeps every other drain waiting."""
    involved = [ref for swap in effect.replacements for ref in (swap.new, swap.old)]
    fresh = await read_rollout(context, effect.machine_set, involved, to_drain=True)
    fresh.confirm_it_may_proceed()
    asked = {(swap.new, swap.old) for swap in effect.replacements}
    pairs = [(new, old) for new, old in fresh.to_swap if (new.ref, old.ref) in asked]
    going = [old for _, old in pairs]
    # The set cannot tell one mark from another, so there may be none besides those of these swaps.
    others = [old for _, old in fresh.to_swap if old.is_marked and old not in going]
    if not pairs or others or fresh.count_at("Abandoned"):
        raise Declined("fresh reads show other Machines to swap, or none")
    await note_drain(context, fresh, going[0], replacement=pairs[0][0])
    await all_of(_mark(context, fresh.objects[old.name], new.name) for new, old in pairs)
    for old in going:
        await _confirm_the_set_sees_its_mark(context, fresh, old)
    await all_of(_let_in(context, fresh, new, old) for new, old in pairs)
    return Done(some([f"{new.name} replaces {old.name}" for new, old in pairs], separator="; "))


async def _mark(context: Context, old: Pair[MachineView], replacement: str) -> None:
    marks: dict[str, str | None] = {names.REPLACED_BY_ANNOTATION: replacement}
    if not any(old.view.annotations.get(key) for key in names.DELETE_ANNOTATIONS):
        marks[DELETE_MARKS[old.view.api]] = names.OUR_DELETE_MARK
    if any(old.view.annotations.get(key) != value for key, value in marks.items()):
        await annotate(context, old, marks)


async def _confirm_the_set_sees_its_mark(context: Context, fresh: FreshRollout, old: RolloutMachine) -> None:
    if old.view.api == fresh.view.api:
        return
    found = await read_pair(context.cluster, FAMILIES["Machine"], old.ref, whole=True)
    seen = found and object_in(found.view, fresh.view.api)
    if not seen or not any(seen.annotations.get(key) for key in names.DELETE_ANNOTATIONS):
        raise NotYet("MarkNotMirrored", f"Waiting for the mark on {old.name} to be mirrored", 2, True)


async def _let_in(context: Context, fresh: FreshRollout, new: RolloutMachine, old: RolloutMachine) -> None:
    found = fresh.objects[new.name]
    sides = filter(None, (fresh.view, object_in(fresh.view, new.view.api)))
    labels = {key: side.template_labels[key] for side in sides for key in withheld_labels(side)}
    changes: Raw = {"labels": labels, "annotations": {names.REPLACES_ANNOTATION: old.name}}
    if owner := object_in(fresh.view, new.view.api):  # in the same write, so that it cannot outlive the set
        changes["ownerReferences"] = [reference(SETS if owner.api == "MachineAPI" else CAPI_SETS, owner)]
    patch: Raw = {"metadata": changes}
    template = fresh.machine_set.raw["spec"]["template"]
    if new.view.api == "MachineAPI" and (for_node := node_labels(template["spec"], fresh.view)):
        patch["spec"] = {"metadata": {"labels": for_node}}
    await context.cluster.patch(found.kind, found.raw, patch)


@handles(effects.UnmarkMachines)
async def unmark_machines(context: Context, effect: effects.UnmarkMachines) -> None:
    """Not while a Machine is on its way into the set, which may then have one too many after all."""
    async with context.cluster.editing(SETS, effect.machine_set.name):
        if context.creating[effect.machine_set.name]:
            raise NotYet("MachinesComing", "Waiting for the set's new Machines to be created", 1, True)
        fresh = await read_rollout(context, effect.machine_set)
        for old in fresh.old_asking_for(effects.UnmarkMachines):
            if old.ref in effect.machines and may_act_on(old.view):
                await _unmark(context, fresh.objects[old.name])


async def _unmark(context: Context, found: Pair[MachineView]) -> None:
    present: Raw = found.raw["metadata"]["annotations"]
    keys = [key for key in DELETE_MARKS.values() if present.get(key) == names.OUR_DELETE_MARK]
    await annotate(context, found, dict.fromkeys([names.REPLACED_BY_ANNOTATION, *keys]))
