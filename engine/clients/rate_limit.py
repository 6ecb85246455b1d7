"""One pace per AWS operation, shared by all its callers, so that throttling slows them together."""

import asyncio
import time

MOST_AT_ONCE = 4
LONGEST_GAP = 10.0


class RateLimiter:
    """An async context manager around each call. Full speed until AWS objects."""

    def __init__(self) -> None:
        self._slots = asyncio.Semaphore(MOST_AT_ONCE)
        self._turn = asyncio.Lock()
        self._gap = 0.0
        self._last = 0.0

    async def __aenter__(self) -> None:
        async with self._turn:
            await self._slots.acquire()
            try:
                await asyncio.sleep(self._last + self._gap - time.monotonic())
            except asyncio.CancelledError:
                self._slots.release()
                raise
            self._last = time.monotonic()

    async def __aexit__(self, *_: object) -> None:
        self._slots.release()

    def throttled(self) -> None:
        self._gap = min(max(self._gap * 1.3, 0.25), LONGEST_GAP)

    def accepted(self) -> None:
        """Recovers quickly from a long outage, and then feels its way towards the limit."""
        self._gap *= 0.5 if self._gap > 1 else 0.93
        if self._gap < 0.02:
            self._gap = 0
