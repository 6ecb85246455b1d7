"""Runs the reader for as long as a page asks for batches, and keeps those for every page to share."""

import asyncio
import contextlib
import secrets
import sys
import time
from collections.abc import Callable

import msgspec

from engine import clock, isolation
from engine.waiting import wait_at_most

IDLE_SECONDS = 60
RETRY_SECONDS = 3
HOLD_SECONDS = 1  # for which a page that has all batches is kept waiting for the next
MOST_BYTES = 2**30  # of one batch
MOST_BATCHES = 100_000  # then the log is read anew, which leaves out what it no longer retains


class Job(msgspec.Struct):
    url: str  # may hold a password, so it is no argument of the process
    cluster: str
    files: list[str | None]  # those of `connection.Security`


class Feed:
    def __init__(self, job: Callable[[], Job | None]) -> None:
        """`job` gives nothing until the daemon has found its log."""
        self._job = job
        self._task: asyncio.Task[None] | None = None
        self._reading = ""  # tells one reader's batches from the next one's
        self._batches: list[msgspec.Raw] = []
        self._asked = 0.0
        self._grown = asyncio.Event()

    async def since(self, reading: str, count: int) -> bytes:
        """The batches that a page lacks, if it has `count` of that reading."""
        self._asked = time.monotonic()
        if reading and (reading, count) == (self._reading, len(self._batches)):
            self._grown.clear()
            await wait_at_most(HOLD_SECONDS, self._grown)
        if (self._task is None or self._task.done()) and (job := self._job()):
            self._reading = secrets.token_hex(8)
            self._task = asyncio.create_task(self._run(job))
        return msgspec.json.encode(
            {
                "reading": self._reading,
                "count": len(self._batches),
                "now": int(clock.now().timestamp() * 1000),
                "batches": self._batches[count if reading == self._reading else 0 :],
            }
        )

    async def close(self) -> None:
        if self._task:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _run(self, job: Job) -> None:
        try:
            with isolation.contained("the page's reader"):
                if await self._relay(job):
                    return
            self._batches.append(msgspec.Raw(b'{"problem":"The reader of the log stopped; trying again"}'))
            await asyncio.sleep(RETRY_SECONDS)
        finally:
            self._reading, self._batches = "", []

    async def _relay(self, job: Job) -> bool:
        """Whether it ended as it should."""
        pipe = asyncio.subprocess.PIPE
        argv = sys.executable, "-P", "-m", "engine.page.reader"
        process = await asyncio.create_subprocess_exec(
            *argv, stdin=pipe, stdout=pipe, limit=MOST_BYTES, start_new_session=True
        )
        assert process.stdin and process.stdout
        try:
            process.stdin.write(msgspec.json.encode(job) + b"\n")
            while time.monotonic() < self._asked + IDLE_SECONDS and len(self._batches) < MOST_BATCHES:
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(IDLE_SECONDS / 10):
                        line = await process.stdout.readline()
                    if not line.endswith(b"\n"):
                        if await process.wait():
                            return False
                        await asyncio.sleep(RETRY_SECONDS)  # its last batch says why, for pages to fetch
                        break
                    self._batches.append(msgspec.Raw(line))
                    self._grown.set()
            return True
        finally:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.communicate()
