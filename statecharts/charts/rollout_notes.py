"""When the annotations in which a rollout notes its own state on the set are to be changed or removed."""

from statecharts.charts.rollout_steps import Rollout
from statecharts.model import names
from statecharts.model.rollouts import RolloutSettings
from statecharts.policies.rollouts.drain_notes import awaited_on
from statecharts.policies.rollouts.replacements import template_hash


def note_changes(rollout: Rollout) -> dict[str, str | None]:
    """As a merge patch has them."""
    settings = rollout.settings
    changes = _changes_after_abort(settings)
    is_void = rollout.machines_are_known and rollout.drain_never_began and not _is_about_to_begin(rollout)
    if is_void or _is_reverted(rollout):
        changes[names.ROLLOUT_DRAIN_ANNOTATION] = None
    if settings.awaited and not rollout.view.flaw and not awaited_on(rollout.view, rollout.fleet.now):
        changes[names.ROLLOUT_AWAITED_ANNOTATION] = None
    if settings.failure and not (rollout.failure or rollout.missing_source or rollout.awaits_ec2_until):
        changes[names.ROLLOUT_FAILURE_ANNOTATION] = None
        if settings.awaited:  # no person has waived them
            changes[names.ROLLOUT_AWAITED_ANNOTATION] = None
    return changes


def _is_reverted(rollout: Rollout) -> bool:
    """Only the Machines from the bad template are due, so to replace them is what brings the pods back."""
    view, drain = rollout.view, rollout.settings.drain
    if not (drain and drain.ended) or rollout.missing_source or drain.template == template_hash(view):
        return False
    hashes = {machine.view.annotations.get(names.TEMPLATE_HASH_ANNOTATION) for machine in rollout.due}
    states = {other.rollout_state for other in rollout.fleet.sets.values() if other.name != view.name}
    return hashes == {drain.template} and states <= {"Idle", "Finishing"}


def _is_about_to_begin(rollout: Rollout) -> bool:
    going = [old for _, old in rollout.to_swap]
    if not rollout.settings.is_paused:
        going += rollout.to_delete
    noted = rollout.drained_machine
    return noted is not None and any(machine.name == noted.name for machine in going)


def _changes_after_abort(settings: RolloutSettings) -> dict[str, str | None]:
    """An abort ends the request that it meets. Once that is noted, any request is a later one, and stands."""
    if settings.is_aborted and not settings.abort_is_done:
        ended: dict[str, str | None] = {names.ABORT_DONE_ANNOTATION: "true"}
        if settings.request:
            ended[names.ROLLOUT_DONE_ANNOTATION] = settings.request
        return ended
    if settings.abort_is_done and not settings.is_aborted:
        return {names.ABORT_DONE_ANNOTATION: None, names.ROLLOUT_ABORTED_ANNOTATION: None}
    return {}
