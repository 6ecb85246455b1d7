"""Fires the timers that the log holds. One that came due while nobody ran fires at once."""

import asyncio
from collections.abc import Callable
from datetime import datetime

from engine import clock
from statecharts.model.records import Fact, TimerFired
from statecharts.reconcile.round import Round

LONGEST_SLEEP = 60  # the clock is adjusted meanwhile


class Timers:
    def __init__(self, report: Callable[[Fact], None]) -> None:
        self._report = report
        self._armed: dict[str, tuple[datetime, asyncio.TimerHandle]] = {}

    def follow(self, round: Round) -> None:
        for id in round.enqueued:
            entity = round.fleet.entity(id)
            due = entity.timer if entity else None
            if id in self._armed and self._armed[id][0] != due:
                self._armed.pop(id)[1].cancel()
            if due and id not in self._armed:
                self._arm(id, due)

    def close(self) -> None:
        for _, handle in self._armed.values():
            handle.cancel()

    def _arm(self, id: str, due: datetime) -> None:
        wait = min(max((due - clock.now()).total_seconds(), 0), LONGEST_SLEEP)
        self._armed[id] = due, asyncio.get_running_loop().call_later(wait, self._ring, id, due)

    def _ring(self, id: str, due: datetime) -> None:
        if clock.now() <= due:
            self._arm(id, due)
        else:
            del self._armed[id]
            self._report(TimerFired(entity=id))
