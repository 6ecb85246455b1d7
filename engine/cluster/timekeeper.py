"""Keeps `engine.clock` on the API server's time, by the Date header of its answers.

A Date has whole seconds, so an answer gives a range for the clock's offset. An offset within that range is
left alone, and one close to it is moved to its edge. So a host that is right keeps its precision, and on any
other the error shrinks from one reading to the next.

A reading that is far off proves nothing: it may come from one API server of three, or from a proxy. Then, as
at the start, several are taken over as many connections, and more while they differ. Their median counts. A
clock that has been set jumps only once each such poll has given the same new time for a while.
"""

import asyncio
import contextlib
import time
from typing import NamedTuple

import structlog

from engine import clock
from engine.clients.kube import Kube
from engine.errors import Unreachable
from statecharts.model.records import EPOCH, LAST_YEAR

TOLERANCE = 2  # seconds by which a reading may move the clock on its own
POLL_SIZE = 9  # readings at once, and the lead that settles a poll whose readings differ
MOST_READINGS = 90
CHECK_SECONDS = 5
JUMP_AFTER = 60
JUMP_WITH_HOST_AFTER = 15  # if the host's clock has the new time too, as after a suspend

logger = structlog.get_logger()


class Reading(NamedTuple):
    """The offsets that one answer allows."""

    least: float
    most: float

    def nearest_to(self, offset: float) -> float:
        return min(max(offset, self.least), self.most)

    def allows(self, offset: float) -> bool:
        return self.least - TOLERANCE <= offset <= self.most + TOLERANCE

    def agrees_with(self, other: "Reading") -> bool:
        return self.allows(other.nearest_to(self.least))


class Dissent(NamedTuple):
    """A row of polls that agree with each other, and not with the clock."""

    offset: float
    since: float


class Timekeeper:
    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._dissent: Dissent | None = None
        self.has_checked = False
        self.jumps = 0

    @property
    def is_disputed(self) -> bool:
        return self._dissent is not None

    async def keep(self) -> None:
        while True:
            await asyncio.sleep(CHECK_SECONDS)
            with contextlib.suppress(Unreachable):
                await self.check()

    async def catch_up(self) -> None:
        """Waits while the time is in doubt, unless the API server is away: then nothing can be acted on."""
        with contextlib.suppress(Unreachable):
            while self.is_disputed or clock.current().may_have_stopped:
                await self.check()
                if not self.is_disputed:
                    return
                await asyncio.sleep(CHECK_SECONDS)

    async def check(self) -> None:
        """Sets the clock, if it is not set yet. Raises Unreachable."""
        own = clock.current()
        reading = await self._read() if self.has_checked and not self._dissent else None
        if reading is None or not reading.allows(_offset_of(own)):
            reading = await self._poll()
        self.has_checked = True
        if reading is None:  # something on the way strips the header
            self._dissent = None
        elif reading.allows(_offset_of(own)):
            self._dissent = None
            own.set(reading.nearest_to(_offset_of(own)))
        elif own.offset is None:
            own.set(reading.least)
        else:
            self._dispute(own, reading)

    def _dispute(self, own: clock.Clock, reading: Reading) -> None:
        if self._dissent is None:
            logger.warning("The API server's clock has jumped. Nothing is decided until it has settled.")
        if self._dissent is None or not reading.allows(self._dissent.offset):
            self._dissent = Dissent(reading.least, time.monotonic())
        host = clock.host_offset()
        if reading.allows(host):
            offset, wait = reading.nearest_to(host), JUMP_WITH_HOST_AFTER
        else:
            offset, wait = reading.least, JUMP_AFTER
        if time.monotonic() >= self._dissent.since + wait:
            before = clock.stamp()
            own.set(offset)
            self._dissent = None
            self.jumps += 1
            logger.warning(f"The clock moves from {before} to {clock.stamp()}, the API server's time")

    async def _poll(self) -> Reading | None:
        """If one API server of three is wrong, it gives most of nine readings in one poll of seven."""
        readings: list[Reading] = []
        while more := await self._read_several():
            readings = sorted(readings + more)
            median = readings[len(readings) // 2]
            against = sum(not reading.agrees_with(median) for reading in readings)
            lead = len(readings) - 2 * against
            if not against or lead >= POLL_SIZE or len(readings) >= MOST_READINGS:
                return median
        return None

    async def _read_several(self) -> list[Reading]:
        """A few lost answers do not matter, but too few answers are no majority."""
        answers = await asyncio.gather(*(self._read() for _ in range(POLL_SIZE)), return_exceptions=True)
        errors = [answer for answer in answers if isinstance(answer, BaseException)]
        if len(errors) > POLL_SIZE // 2:
            raise errors[0]
        readings = [answer for answer in answers if isinstance(answer, Reading)]
        return readings if len(readings) > POLL_SIZE // 2 else []

    async def _read(self) -> Reading | None:
        sent = time.monotonic()
        date = await self._kube.date()
        if date is None or not EPOCH.year < date.year < LAST_YEAR:  # the log could not hold it
            return None
        return Reading(date.timestamp() - time.monotonic(), date.timestamp() + 1 - sent)


async def set_clock(kube: Kube) -> None:
    """For a command, which ends too soon to need a second look."""
    await Timekeeper(kube).check()


def _offset_of(own: clock.Clock) -> float:
    return clock.host_offset() if own.offset is None else own.offset
