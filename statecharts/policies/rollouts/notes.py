"""Keeps up the annotations in which a rollout notes its own state on the set."""

from datetime import datetime

from statecharts.model import names
from statecharts.model.rollouts import WorkloadRef
from statecharts.model.views import SetView
from statecharts.policies.rollouts.machine import RECENT
from statecharts.policies.rollouts.replacements import template_hash
from statecharts.policies.rollouts.scope import RolloutScope


def changes(r: RolloutScope) -> dict[str, str | None]:
    """As a merge patch has them."""
    found = _of_abort(r)
    if r.machines_are_known and r.drain_never_began and not _is_about_to_begin(r):
        found[names.ROLLOUT_DRAIN_ANNOTATION] = None
    if _is_reverted(r):
        found[names.ROLLOUT_DRAIN_ANNOTATION] = None
    if r.settings.awaited and not r.view.flaw and not awaited_on(r.view, r.fleet.now):
        found[names.ROLLOUT_AWAITED_ANNOTATION] = None
    if r.settings.failure and not r.failure and not r.missing_source and not r.awaits_ec2_until:
        found[names.ROLLOUT_FAILURE_ANNOTATION] = None
        if r.settings.awaited:  # no person has waived them
            found[names.ROLLOUT_AWAITED_ANNOTATION] = None
    return found


def awaited_on(of: SetView, now: datetime) -> tuple[WorkloadRef, ...]:
    """They count for a day, and until an abort, another request or another template."""
    noted = of.rollout.awaited
    if noted is None or now >= noted.since + RECENT or of.rollout.is_aborted:
        return ()
    is_same = noted.template == template_hash(of) and of.rollout.request in ("", noted.request)
    return noted.workloads if is_same else ()


def waived_on(of: SetView, now: datetime) -> set[WorkloadRef]:
    """Those of them that the set no longer stops for, since a person has let it go on."""
    drain = of.rollout.drain
    waited_for = {each.workload for each in drain.workloads if not each.is_waived} if drain else set()
    return set() if of.rollout.failure else set(awaited_on(of, now)) - waited_for


def _is_reverted(r: RolloutScope) -> bool:
    """Only the Machines from the bad template are due, so to replace them is what brings the pods back."""
    drain = r.settings.drain
    if drain is None or drain.ended is None or r.missing_source or drain.template == template_hash(r.view):
        return False
    hashes = (machine.view.annotations.get(names.TEMPLATE_HASH_ANNOTATION) for machine in r.due)
    others = (each.rollout_state for each in r.fleet.sets.values() if each.name != r.view.name)
    are_others_over = all(state in ("Idle", "Finishing") for state in others)
    return bool(r.due) and all(hash == drain.template for hash in hashes) and are_others_over


def _is_about_to_begin(r: RolloutScope) -> bool:
    going = [*(old for _, old in r.swaps), *([] if r.settings.is_paused else r.to_delete)]
    return any(r.drained_machine and machine.name == r.drained_machine.name for machine in going)


def _of_abort(r: RolloutScope) -> dict[str, str | None]:
    """An abort ends the request that it meets. Once that is noted, any request is a later one, and stands."""
    settings = r.settings
    if settings.is_aborted and not settings.abort_is_done:
        ended: dict[str, str | None] = {names.ABORT_DONE_ANNOTATION: "true"}
        if settings.request:
            ended[names.ROLLOUT_DONE_ANNOTATION] = settings.request
        return ended
    if settings.abort_is_done and not settings.is_aborted:
        return {names.ABORT_DONE_ANNOTATION: None, names.ROLLOUT_ABORTED_ANNOTATION: None}
    return {}
