"""Writes the annotations in which a rollout keeps its own state."""

from engine.effects.context import Context, Declined, Done, handles
from engine.effects.kube.rollouts.fresh import read_rollout
from engine.effects.writes import annotate
from projections.findings.diagnosis import cause_of
from projections.findings.rules.sets.rollout_stalled import why_of_no_use
from statecharts.charts.rollout_notes import note_changes
from statecharts.model import effects, names
from statecharts.model.rollouts import FailedAttempt
from statecharts.policies.rollouts import replacements

LONGEST_CAUSE = 1000


@handles(effects.RecordFailure)
async def record_failure(context: Context, effect: effects.RecordFailure) -> None:
    fresh = await read_rollout(context, effect.machine_set)
    machine = fresh.to_give_up
    if machine is None or machine.ref != effect.machine:
        raise Declined("fresh reads show no such failure")
    if fresh.failure is None:
        cause = why_of_no_use(fresh, machine, cause_of)[:LONGEST_CAUSE]
        template = replacements.template_hash(fresh.view)
        noted = FailedAttempt(machine.name, template, fresh.settings.request, cause)
        await annotate(context, fresh.machine_set, {names.ROLLOUT_FAILURE_ANNOTATION: noted})
    if machine in fresh.due_again:  # from now on an old Machine like any other, once a person resumes
        await annotate(context, fresh.objects[machine.name], {names.TEMPLATE_HASH_ANNOTATION: None})


@handles(effects.KeepMachines)
async def keep_machines(context: Context, effect: effects.KeepMachines) -> None:
    fresh = await read_rollout(context, effect.machine_set)
    for machine in fresh.let_in_by_hand:
        await annotate(context, fresh.objects[machine.name], dict.fromkeys(replacements.ANNOTATIONS))


@handles(effects.UpdateRolloutAnnotations)
async def update_annotations(context: Context, effect: effects.UpdateRolloutAnnotations) -> None:
    async with context.rolling:  # else it could remove the note of a drain that is just beginning
        fresh = await read_rollout(context, effect.machine_set)
        if note_changes(fresh) != effect.changes:
            raise Declined("fresh reads show that the set has changed")
        await annotate(context, fresh.machine_set, effect.changes)


@handles(effects.CompleteRollout)
async def complete_rollout(context: Context, effect: effects.CompleteRollout) -> Done:
    fresh = await read_rollout(context, effect.machine_set)
    is_unfinished = fresh.missing_source or fresh.due or fresh.in_flight or note_changes(fresh)
    if fresh.settings.request != effect.request or is_unfinished:
        raise Declined("fresh reads show that the rollout is not complete")
    await annotate(context, fresh.machine_set, {names.ROLLOUT_DONE_ANNOTATION: effect.request})
    return Done("The rollout is complete")
