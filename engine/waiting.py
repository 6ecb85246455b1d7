"""Waits between attempts and for events, and runs a task beside a block of code."""

import asyncio
import random
from collections.abc import Coroutine, Iterator
from contextlib import contextmanager, suppress
from typing import Any


def backoff(attempt: int, first: float = 0.5, longest: float = 30) -> float:
    """Doubles from `first`. The jitter keeps those who failed together from returning together."""
    return min(first * 2.0 ** min(attempt - 1, 20), longest) * random.uniform(0.8, 1)


async def wait_at_most(seconds: float, event: asyncio.Event) -> None:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)


@contextmanager
def in_background(work: Coroutine[Any, Any, object]) -> Iterator[None]:
    """It is cancelled when the block ends."""
    task = asyncio.create_task(work)
    try:
        yield
    finally:
        task.cancel()
