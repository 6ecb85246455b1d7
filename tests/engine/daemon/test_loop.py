import asyncio
from types import SimpleNamespace
from unittest.mock import AsyncMock

from engine.daemon.loop import MOST_PER_ROUND, MOST_WAITING, Loop
from statecharts.model.ec2 import InstanceTypeView
from statecharts.model.records import InstanceTypeSeen
from statecharts.state.fleet import Fleet


def test_while_the_log_is_away_sources_wait_and_nothing_is_lost():
    count = 2 * MOST_WAITING

    async def play():
        is_back, stored, reported = asyncio.Event(), [], []

        async def append(records):
            await is_back.wait()
            stored.extend(record.entity for record in records)

        async def source():
            for name in map(str, range(count)):
                loop.report(InstanceTypeSeen(entity=name, view=InstanceTypeView(name, 1, 1, 0, "amd64")))
                reported.append(name)
                await loop.room()

        loop = Loop(Fleet(), SimpleNamespace(append=append), AsyncMock())
        storing, reporting = asyncio.create_task(loop.run()), asyncio.create_task(source())
        for _ in range(100):  # turns of the event loop, after which all that can run has run
            await asyncio.sleep(0)
        assert MOST_WAITING < len(reported) <= MOST_WAITING + MOST_PER_ROUND + 1
        is_back.set()
        await reporting
        loop.finish()
        await storing
        assert stored == reported and len(stored) == count

    asyncio.run(play())
