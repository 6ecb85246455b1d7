"""Two ways for many callers to share one remote call: keep its answer, or put their questions together."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Memo(Generic[T]):
    """Keeps answers for some seconds, and shares a call that is under way. Errors are not kept."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._kept: dict[Hashable, tuple[float, asyncio.Future[T]]] = {}

    async def get(self, key: Hashable, fetch: Callable[[], Awaitable[T]]) -> T:
        now = time.monotonic()
        self._kept = {
            key: (until, call)
            for key, (until, call) in self._kept.items()
            if not call.done() or (not call.cancelled() and not call.exception() and until > now)
        }
        if key not in self._kept:
            self._kept[key] = now + self._seconds, _start(fetch())
        return await asyncio.shield(self._kept[key][1])

    def forget(self) -> None:
        self._kept.clear()


class Batcher(Generic[T]):
    """Gathers values for a moment, and fetches for all at once. The call starts after each caller asked."""

    def __init__(self, most: int, seconds: float) -> None:
        self._most, self._seconds = most, seconds
        self._open: dict[Hashable, tuple[list[str], asyncio.Future[T]]] = {}

    async def get(self, key: Hashable, value: str, fetch: Callable[[list[str]], Awaitable[T]]) -> T:
        if key not in self._open or len(self._open[key][0]) >= self._most:
            gathered: list[str] = []
            self._open[key] = gathered, _start(self._send(key, gathered, fetch))
        values, call = self._open[key]
        values.append(value)
        return await asyncio.shield(call)

    async def _send(self, key: Hashable, values: list[str], fetch: Callable[[list[str]], Awaitable[T]]) -> T:
        await asyncio.sleep(self._seconds)
        if key in self._open and self._open[key][0] is values:
            del self._open[key]
        return await fetch(sorted(set(values)))


def _start(call: Awaitable[T]) -> asyncio.Future[T]:
    future = asyncio.ensure_future(call)
    future.add_done_callback(lambda done: done.cancelled() or done.exception())  # its callers may have left
    return future
