"""When a maintenance window is open."""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim

from statecharts.model.rollouts import Window


def current_or_next(window: Window, now: datetime) -> tuple[datetime, datetime] | None:
    """When it opens and closes. It is open now if the first is not after `now`."""
    length = timedelta(seconds=window.seconds)
    opening = next(CronSim(window.schedule, (now - length).astimezone(ZoneInfo(window.zone))), None)
    return (opening.astimezone(UTC), opening.astimezone(UTC) + length) if opening else None
