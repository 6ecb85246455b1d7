"""How a reader of the log learns the cluster's time: the writer tells it with each answer."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from datetime import datetime
from typing import NoReturn

from nats.aio.msg import Msg

from engine import clock
from engine.errors import Unreachable
from engine.log.jetstream import naming_failures
from engine.log.stream import Log

HEADER = "Machinelog-Time"
ASK_SECONDS = 10


async def answer_as_writer(log: Log, identity: str, request: Msg) -> None:
    await log.client.publish(request.reply, identity.encode(), headers={HEADER: clock.now().isoformat()})


async def set_clock_by_writer(log: Log) -> bool:
    """Whether a daemon writes the log."""
    with naming_failures(log.address):
        answer = await log.ask_writer(timeout=3)
    if answer is None:
        return False
    with contextlib.suppress(ValueError):  # an older daemon does not tell
        told = datetime.fromisoformat((answer.headers or {}).get(HEADER, ""))
        clock.current().set(told.timestamp() - time.monotonic())
    return True


@contextlib.asynccontextmanager
async def keeping_clock_by_writer(log: Log) -> AsyncIterator[None]:
    """For a reader that stays, and whose host may be suspended meanwhile."""
    keeping = asyncio.create_task(_keep(log))
    try:
        yield
    finally:
        keeping.cancel()


async def _keep(log: Log) -> NoReturn:
    while True:
        await asyncio.sleep(ASK_SECONDS)
        with contextlib.suppress(Unreachable):
            await set_clock_by_writer(log)
