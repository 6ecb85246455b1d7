"""Keeps up the annotations in which a rollout notes its own state on the set."""

from statecharts.model import names
from statecharts.policies.rollouts.scope import RolloutScope


def changes(r: RolloutScope) -> dict[str, str | None]:
    """As a merge patch has them."""
    found = _of_abort(r)
    if r.machines_are_known and r.drain_never_began and not _is_about_to_begin(r):
        found[names.ROLLOUT_DRAIN_ANNOTATION] = None
    if r.settings.failure and not r.failure and not r.is_unknown and not r.awaits_ec2_until:
        found[names.ROLLOUT_FAILURE_ANNOTATION] = None
    return found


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
