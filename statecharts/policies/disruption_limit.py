"""Limits how many Machines the engine removes of its own accord.

What a user asks for is not limited, and neither is a spot instance that AWS takes back.
"""

from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts.model.effects import DelegateRemediation, Effect, Removal
from statecharts.state.fleet import Fleet
from statecharts.state.removals import chosen, recent_removals


def limited(fleet: Fleet, effect: Effect) -> tuple[Effect | None, str]:
    """What is left of an effect, and why that is not all of it."""
    if not isinstance(effect, Removal):
        return effect, ""
    recent, settings = recent_removals(fleet), fleet.run.settings
    new = [victim for victim in chosen(fleet, effect) if victim.uid not in recent]
    held = new[max(settings.removal_limit - len(recent), 0) :]
    if not held:
        return effect, ""
    left = replace(effect, victims=tuple(victim for victim in effect.victims if victim not in held))
    allowed = f"{settings.removal_limit} in {settings.removal_period:g}s"
    why = f"Removals are held back: --removal-limit allows {allowed}"
    return left if left.victims or isinstance(left, DelegateRemediation) else None, why


def eases_at(fleet: Fleet) -> datetime | None:
    oldest = min(recent_removals(fleet).values(), default=None)
    return oldest and oldest + timedelta(seconds=fleet.run.settings.removal_period)
