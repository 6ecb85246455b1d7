"""Whether a set asks for a rollout, whether it can have one, and when its window is open."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from statecharts.model import names
from statecharts.model.pairing import both_sides
from statecharts.model.rollouts import Window
from statecharts.model.views import SetView
from statecharts.policies.rollouts.replacements import withheld_labels
from statecharts.state.entities import MachineSet
from statecharts.state.fleet import Fleet


def refusal(of: SetView) -> str:
    """Why the set can never have a rollout as it is, or nothing."""
    if of.rollout.invalid:
        return of.rollout.invalid
    if of.is_control_plane:
        return "machinelog never replaces Machines of the control plane"
    if any(obj.owner and obj.owner.kind == "MachineDeployment" for obj in both_sides(of)):
        return "a MachineDeployment owns it, and rolls it out"
    if of.other_cloud:
        return "it is not on AWS"
    if not of.flaw and not withheld_labels(of):
        purpose = "by which a new Machine could be kept out until it is Ready"
        return f"its selector has no label of its own, {purpose}"
    return ""


def invalid_request(of: SetView) -> str:
    """A malformed annotation, or one that asks for what the set cannot have."""
    if of.rollout.invalid or not (of.rollout.is_auto or of.rollout.request) or not (why := refusal(of)):
        return of.rollout.invalid
    key = names.ROLLOUT_ANNOTATION if of.rollout.is_auto else names.ROLLOUT_START_ANNOTATION
    return f"metadata.annotations.{key}: {why}"


def may_roll(fleet: Fleet, machine_set: MachineSet) -> bool:
    """A quick test that spares all other sets a look at their Machines."""
    settings = machine_set.view.rollout
    if settings.is_auto or settings.request or machine_set.rollout_state != "Idle":
        return True
    has_notes = settings.drain or settings.awaited or settings.failure
    if has_notes or settings.is_aborted != settings.abort_is_done:
        return True
    keys = [(kind, obj.uid) for obj in machine_set.objects.values() for kind in ("marked", "adopted")]
    return bool(fleet.machines.find(("replacement", machine_set.name), *keys))


def current_or_next(window: Window, now: datetime) -> tuple[datetime, datetime] | None:
    """When the current or next one opens and closes. It is open now if the first is not after `now`."""
    length = timedelta(seconds=window.seconds)
    opening = next(CronSim(window.schedule, (now - length).astimezone(ZoneInfo(window.zone))), None)
    return (opening.astimezone(UTC), opening.astimezone(UTC) + length) if opening else None
