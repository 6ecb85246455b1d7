"""Events for and from others: publishes transitions, and takes notices from the inbox."""

import asyncio
import contextlib

import msgspec
from nats.aio.msg import Msg

from engine import metrics
from engine.daemon.loop import Loop
from engine.log.jetstream import FAILURES, Stream
from engine.log.stream import Log
from engine.sources.notices import read_notice
from engine.waiting import wait_at_most
from statecharts.model.records import Transitioned
from statecharts.reconcile.round import Round

MOST_WAITING = 20_000
POLL_SECONDS = 5  # for a notice that came while our connection was down
BATCH = 200


class Announcer:
    """At most once, and only what the log holds already."""

    def __init__(self, log: Log) -> None:
        self._log = log
        self._waiting: asyncio.Queue[Transitioned] = asyncio.Queue(MOST_WAITING)

    def follow(self, round: Round) -> None:
        for decision in round.decisions:
            if isinstance(decision, Transitioned) and not self._waiting.full():
                self._waiting.put_nowait(decision)

    async def announce(self) -> None:
        while True:
            data = msgspec.json.encode(await self._waiting.get())
            with contextlib.suppress(*FAILURES):
                await self._log.client.publish(self._log.subject("transitions"), data)


async def read_inbox(log: Log, loop: Loop) -> None:
    """A notice leaves the inbox only once the log holds it."""
    inbox, arrived = log.side_stream("inbox"), asyncio.Event()

    async def ring(_: Msg) -> None:
        arrived.set()

    subscription = await log.client.subscribe(inbox.subject, cb=ring)
    try:
        pause = 0.2
        while True:
            await wait_at_most(pause, arrived)
            # The stream may store a notice a moment after we hear it, so a ring is followed by a second poll.
            pause = 0.2 if arrived.is_set() or not loop.fleet.can_decide else POLL_SECONDS
            arrived.clear()
            with contextlib.suppress(*FAILURES):
                while loop.fleet.can_decide and await _take_some(inbox, loop):
                    pass
    finally:
        with contextlib.suppress(*FAILURES):
            await subscription.unsubscribe()


async def _take_some(inbox: Stream, loop: Loop) -> bool:
    numbers = (await inbox.numbers() or range(0))[:BATCH]
    if not numbers:
        return False
    results = []
    for number in numbers:
        notice = read_notice(await inbox.fetch(number) or b"")
        if notice is None:
            results.append("bad")
        elif notice.entity in loop.fleet.instances or loop.fleet.machines.claims(notice.entity, ""):
            results.append("accepted")
            loop.report(notice)
        else:
            results.append("ignored")
    await loop.stored()
    await inbox.drop_before(numbers.stop)
    for result in results:
        metrics.INBOX.labels(result).inc()
    return True
