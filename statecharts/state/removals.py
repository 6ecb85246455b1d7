"""The Machines that machinelog has lately removed of its own accord."""

from datetime import datetime, timedelta

from statecharts.model.effects import Removal
from statecharts.state.fleet import Fleet


def charge(fleet: Fleet, effect: Removal) -> None:
    """A Machine counts from when its removal is first asked for, whatever comes of that."""
    fleet.removals = {each.uid: fleet.now for each in effect.victims} | recent_removals(fleet)


def recent_removals(fleet: Fleet) -> dict[str, datetime]:
    since = fleet.now - timedelta(seconds=fleet.run.settings.removal_period)
    return {uid: time for uid, time in fleet.removals.items() if time > since}
