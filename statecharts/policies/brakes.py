"""Limits how many Machines the engine removes of its own accord. What a user asks for is not limited."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts.effects import DelegateRemediation, Effect, Removal
from statecharts.fleet import Fleet


def charge(fleet: Fleet, effect: Removal) -> None:
    """A Machine counts from when its removal is first asked for, whatever comes of that."""
    fleet.removals = {each.uid: fleet.now for each in effect.victims} | _recent(fleet)


def braked(fleet: Fleet, effect: Effect) -> tuple[Effect | None, str]:
    """What is left of an effect, and why that is not all of it."""
    if not isinstance(effect, Removal):
        return effect, ""
    recent, settings = _recent(fleet), fleet.run.settings
    new = [each for each in effect.victims if each.uid not in recent]
    held = new[max(settings.removal_limit - len(recent), 0) :]
    if not held:
        return effect, ""
    left = replace(effect, victims=tuple(each for each in effect.victims if each not in held))
    why = (
        f"Removals are held back: --removal-limit allows {settings.removal_limit} in "
        f"{settings.removal_period:g}s"
    )
    return left if left.victims or isinstance(left, DelegateRemediation) else None, why


def eases_at(fleet: Fleet) -> datetime | None:
    oldest = min(_recent(fleet).values(), default=None)
    return oldest and oldest + timedelta(seconds=fleet.run.settings.removal_period)


def _recent(fleet: Fleet) -> dict[str, datetime]:
    since = fleet.now - timedelta(seconds=fleet.run.settings.removal_period)
    return {uid: time for uid, time in fleet.removals.items() if time > since}
