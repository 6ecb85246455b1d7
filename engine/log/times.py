"""How a reader of the log learns the cluster's time: from the writer's answers, and the log's corrections."""

import asyncio
import contextlib
import time
from collections.abc import AsyncIterator
from datetime import datetime

from nats.aio.msg import Msg

from engine import clock
from engine.errors import Unreachable
from engine.log.jetstream import naming_failures
from engine.log.stream import Log
from engine.waiting import in_background
from statecharts.model.records import ClockCorrected, Restored
from statecharts.state import snapshot

HEADER = "Machinelog-Time"
ASK_SECONDS = 10


async def answer_as_writer(log: Log, identity: str, request: Msg) -> None:
    await log.client.publish(request.reply, identity.encode(), headers={HEADER: clock.now().isoformat()})


async def set_clock_by_writer(log: Log) -> bool:
    """Whether a daemon writes the log."""
    with naming_failures(log.address):
        answer = await log.ask_writer()
    if answer is None:
        return False
    with contextlib.suppress(ValueError):  # a release before 0.3.0 does not tell, but its log must open
        told = datetime.fromisoformat((answer.headers or {}).get(HEADER, ""))
        clock.current().set(told.timestamp() - time.monotonic())
    return True


@contextlib.asynccontextmanager
async def keeping_clock_by_writer(log: Log) -> AsyncIterator[bool]:
    """Sets the clock again and again, since the host may be suspended. Gives whether a daemon writes now."""

    async def keep() -> None:
        while True:
            await asyncio.sleep(ASK_SECONDS)
            with contextlib.suppress(Unreachable):
                await set_clock_by_writer(log)

    has_writer = await set_clock_by_writer(log)
    with in_background(keep()):
        yield has_writer


async def corrections_in(log: Log) -> list[ClockCorrected]:
    """They bear on the records before them. The newest snapshot holds all up to it, so the rest is read."""
    ahead = Log(log.client, log.address, log.cluster, log.uid)
    ahead.is_quiet = True  # damage is named when the log itself is read
    found: list[ClockCorrected] = []
    for record in await ahead.begin(skips=True):
        if isinstance(record, Restored):
            found = snapshot.read(record).corrections
    async for records in ahead.read():
        found += (record for record in records if isinstance(record, ClockCorrected))
    return found
