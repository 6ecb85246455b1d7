"""Notices another controller undoing our writes, so that two controllers cannot spin against each other."""

import time

FREE_REPEATS = 2  # the other side may only have been late
FIRST_PAUSE, LONGEST_PAUSE = 30, 1800


class WriteBackoff:
    """For one object. New values are always written at once."""

    def __init__(self) -> None:
        self._status: object = None
        self._writes = 0
        self._last = 0.0

    def pause_before(self, status: object) -> float:
        if status != self._status or self._writes <= FREE_REPEATS:
            return 0
        pause = min(FIRST_PAUSE * 2.0 ** min(self._writes - FREE_REPEATS - 1, 10), LONGEST_PAUSE)
        return max(self._last + pause - time.monotonic(), 0)

    def wrote(self, status: object) -> None:
        is_repeat = status == self._status and time.monotonic() < self._last + 2 * LONGEST_PAUSE
        self._writes = self._writes + 1 if is_repeat else 1
        self._status, self._last = status, time.monotonic()
