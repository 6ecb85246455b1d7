"""Keeps a request from being sent again before the time that the server named in Retry-After.

Only that request waits. The API server also answers 429 for one kind whose cache is broken, or for one
eviction, and neither may hold back the rest.
"""

import asyncio
import re
import time
from collections.abc import Hashable

LONGEST_WAIT = 60  # seconds; a wrong header must not stop us for a day


class RetryAfter:
    def __init__(self) -> None:
        self._refusals: dict[Hashable, tuple[float, Exception]] = {}

    def note(self, request: Hashable, status: int, header: str, error: Exception) -> bool:
        """Whether the answer asks for a wait. Like client-go, we take only whole seconds."""
        if not (status == 429 or status >= 500) or not re.fullmatch(r"0*[1-9][0-9]{0,8}", header):
            return False
        now = time.monotonic()
        self._refusals = {key: refusal for key, refusal in self._refusals.items() if refusal[0] > now}
        self._refusals[request] = now + min(int(header), LONGEST_WAIT), error
        return True

    async def wait(self, request: Hashable, deadline: float) -> None:
        """Raises the server's refusal again if the wait would pass the deadline."""
        while request in self._refusals:
            until, error = self._refusals[request]
            if until <= time.monotonic():
                return
            if until > deadline:
                raise error.with_traceback(None)
            await asyncio.sleep(until - time.monotonic())
