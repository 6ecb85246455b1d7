"""What keeps machinelog's own requests for an object from succeeding."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

from projections.requests import request
from statecharts.reconcile.round import LONGEST_BACKOFF, LONGEST_FAILING
from statecharts.state.entities import Entity
from statecharts.state.fleet import Fleet

FEWEST_DECLINES = 3  # fewer in a row may only be a watch that lags
LASTING_DECLINES = 8  # which takes about two minutes


class Obstacle(NamedTuple):
    action: str
    reason: str
    since: datetime | None
    is_declined: bool
    has_lasted: bool

    @property
    def words(self) -> str:
        how = "is declined again and again" if self.is_declined else "fails"
        return f"{self.action} {how}: {self.reason}"


def obstacles(fleet: Fleet, entity: Entity) -> Iterator[Obstacle]:
    for pending in entity.requests.values():
        if pending.error and pending.effect.duty:
            has_lasted = fleet.now >= pending.time + LONGEST_FAILING
            yield Obstacle(request(pending.effect), pending.error, pending.time, False, has_lasted)
    yield from declined(fleet, entity)


def first_reason(fleet: Fleet, entity: Entity) -> str:
    return next((obstacle.reason for obstacle in obstacles(fleet, entity)), "")


def declined(fleet: Fleet, entity: Entity) -> Iterator[Obstacle]:
    """A request that is still wanted comes again after its back-off. Else its decline is over."""
    for last in entity.settled.values():
        if last.result == "declined" and last.streak >= FEWEST_DECLINES:
            backoff = timedelta(seconds=min(2 ** min(last.streak - 1, 10), LONGEST_BACKOFF) + 30)
            if fleet.now < last.time + backoff and last.time >= getattr(entity, "since", last.time):
                has_lasted = last.streak >= LASTING_DECLINES
                yield Obstacle(request(last.effect), last.message, None, True, has_lasted)
