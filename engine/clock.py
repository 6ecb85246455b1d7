"""The time of day on the cluster's clock. All of the engine reads it here.

Once it is set, it advances with the monotonic clock, so a step of the host's clock does not move it. Until
then, and in a command that reads only files, it is the host's. `cluster/timekeeper.py` sets it.
"""

import time
from datetime import UTC, datetime

SMALLEST_STEP = 2  # seconds by which the host's clock must move against the monotonic one, to have stepped


class Clock:
    """An offset is a clock's time less the monotonic clock's, in seconds."""

    def __init__(self) -> None:
        self.offset: float | None = None
        self._host_offset = 0.0  # when it was last set

    def set(self, offset: float) -> None:
        self.offset, self._host_offset = offset, host_offset()

    @property
    def may_have_stopped(self) -> bool:
        """The monotonic clock stops in a suspend, which looks from here like a step of the host's clock."""
        return self.offset is not None and host_offset() - self._host_offset > SMALLEST_STEP


_clock = Clock()


def current() -> Clock:
    """The clock of this process."""
    return _clock


def now() -> datetime:
    offset = current().offset
    return host_now() if offset is None else datetime.fromtimestamp(time.monotonic() + offset, UTC)


def stamp(when: datetime | None = None) -> str:
    """As Kubernetes writes a time, by default the present one."""
    return (when or now()).strftime("%Y-%m-%dT%H:%M:%SZ")


def host_now() -> datetime:
    return datetime.fromtimestamp(time.time(), UTC)


def host_offset() -> float:
    return time.time() - time.monotonic()
