"""One cluster's log, as a JetStream stream with one writer at a time."""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncGenerator, Callable, Sequence
from datetime import datetime

import structlog
from nats import errors
from nats.aio.client import Client
from nats.js import errors as js_errors

from engine.backoff import backoff
from engine.errors import Unreachable, UserError, cause_of
from engine.log.jetstream import FAILURES, Fenced, Stream, naming_failures
from engine.log.messages import Unpacker, pack
from engine.log.snapshots import Snapshots, hashed
from statecharts.records import Record

PREFIX = "MACHINELOG_"
FEW = 20  # messages that are fetched one by one, since a consumer would cost more

logger = structlog.get_logger()


class Log:
    def __init__(self, client: Client, address: str, cluster: str, uid: str) -> None:
        self.client, self.address, self.cluster, self.uid = client, address, cluster, uid
        self.stream = Stream(client, PREFIX + cluster, self.subject("log"))
        self.snapshots = Snapshots(self.side_stream("snapshots"), self.stream)
        self.position = 0  # the last message read or written
        self.behind = 0  # messages known to be there, and not yet read
        self.problem = ""  # why an append is being retried
        self._last_message = b""
        self._seq = 0
        self._unpacker = Unpacker(f"The log of {cluster}")

    def subject(self, name: str) -> str:
        return f"machinelog.{self.cluster}.{name}"

    def side_stream(self, name: str) -> Stream:
        return Stream(self.client, f"MACHINELOG-{name}-{self.cluster}", self.subject(name))

    @property
    def anchor(self) -> str:
        return hashed(self._last_message)

    async def begin(self, skips: bool, until: int | datetime | None = None) -> list[Record]:
        """Finds where to read from, and gives the snapshot that stands for all before it, if one is used.

        With `skips` that is the newest good one before `until`. Else it is as early as the log allows.
        """
        with naming_failures(self.address):
            numbers = await self._numbers()
            self.position = numbers.start - 1
            is_whole = not numbers or await self._opens(numbers.start)
            if not numbers or (is_whole and not skips):
                return []
            manifests = await self.snapshots.manifests()
            before = [
                each
                for each in manifests
                if until is None or (each.seq <= until if isinstance(until, int) else each.time <= until)
            ]
            for manifest in (before if skips else []) + ([] if is_whole else manifests[::-1]):
                if record := await self.snapshots.load(manifest):
                    self.position, self._seq = manifest.position, manifest.seq
                    self._last_message = await self._fetch(manifest.position)
                    return [record]
                logger.warning(
                    f"Passing over the snapshot of record {manifest.seq}: it is damaged, or another log's"
                )
        if not is_whole:
            raise UserError(
                f"The log of {self.cluster} lacks its beginning, and no good snapshot stands for that. "
                f"To begin again, and adopt what runs, purge the stream {self.stream.name}."
            )
        return []

    async def read(self) -> AsyncGenerator[list[Record], None]:
        """The commits from `position` to the present end."""
        with naming_failures(self.address):
            numbers = await self._numbers()
            if not numbers.start - 1 <= self.position < numbers.stop:
                raise Fenced("NATS has lost the end of the log, or dropped what we had yet to read")
            async with contextlib.aclosing(self._messages(numbers.stop - 1)) as messages:
                async for some in messages:
                    for data in some:
                        yield self._take(data)
                    self.behind = numbers.stop - 1 - self.position

    def _take(self, data: bytes) -> list[Record]:
        number = self.position + 1
        if records := self._unpacker.feed(data, number):
            if records[0].seq != self._seq + 1:
                raise self._break(number, records[0].seq)
            self._seq = records[-1].seq
        self.position, self._last_message = number, data
        return records

    async def confirm(self) -> None:
        """Raises Fenced if what we read or wrote last has been lost, or written over."""
        position, last = self.position, self._last_message
        with naming_failures(self.address):
            if last and await self.stream.fetch(position) != last and position == self.position:
                raise Fenced("NATS has lost the end of the log")

    async def follow(
        self, caught_up: Callable[[], None], warn: Callable[[str], None]
    ) -> AsyncGenerator[list[Record], None]:
        """The commits from `position` on, for ever."""
        is_away = False
        while True:
            try:
                async for records in self.read():
                    yield records
                is_away = False
                caught_up()
            except Unreachable as error:
                if not is_away:
                    warn(f"{error}; still trying")
                is_away = True
            await asyncio.sleep(0.25)

    async def append(self, records: Sequence[Record]) -> None:
        """Returns once stored, however long NATS is away. Only one message is ever in flight."""
        for data in pack(records):
            for attempt in itertools.count(1):
                try:
                    await self._append(data)
                    break
                except FAILURES as error:
                    if not self.problem:
                        self.problem = f"Cannot write to NATS at {self.address}: {self._cause(error)}"
                        logger.error(f"{self.problem}. Nothing is decided until it answers.")
                    await asyncio.sleep(backoff(attempt, 0.1, 2))
            self.position, self._last_message = self.position + 1, data
            if self.problem:
                self.problem = ""
                logger.info("NATS takes records again")
        self._seq = records[-1].seq if records else self._seq

    async def _append(self, data: bytes) -> None:
        if not self.client.is_connected:
            raise errors.ConnectionReconnectingError
        try:
            await self.stream.add(data, self._fence())
        except FAILURES:
            # A refused or unanswered message may be stored all the same, by an earlier attempt.
            last = (await self._numbers()).stop - 1
            if last == self.position:
                raise
            if last < self.position or await self.stream.fetch(self.position + 1) != data:
                raise Fenced("another writer has taken the log, or NATS has lost its end") from None

    def _fence(self) -> dict[str, str]:
        return {"Nats-Expected-Last-Sequence": str(self.position)}

    def _cause(self, error: Exception) -> str:
        if isinstance(error, js_errors.APIError):
            return error.description or "refused"
        return cause_of(error) if self.client.is_connected else "the connection is lost"

    async def _opens(self, number: int) -> bool:
        records = Unpacker(f"The log of {self.cluster}").feed(await self._fetch(number), number)
        return bool(records) and records[0].seq == 1

    async def _numbers(self) -> range:
        if (numbers := await self.stream.numbers()) is None:
            raise Fenced("NATS has lost the log")
        return numbers

    async def _fetch(self, number: int) -> bytes:
        if (data := await self.stream.fetch(number)) is None:
            raise await self._hole(number)
        return data

    async def _hole(self, number: int) -> Exception:
        if number not in await self._numbers():
            return Fenced("NATS has dropped what we had yet to read")
        return UserError(f"The log of {self.cluster} lacks message {number}: it was deleted")

    def _break(self, number: int, seq: int) -> Exception:
        return Fenced(f"message {number} holds record {seq}, which does not follow record {self._seq}")

    async def _messages(self, last: int) -> AsyncGenerator[list[bytes], None]:
        """Those after `position`, which the caller moves on."""
        while self.position < last:
            if last - self.position > FEW:
                async with contextlib.aclosing(
                    self.stream.pull(range(self.position + 1, last + 1))
                ) as pulled:
                    async for some in pulled:
                        yield some
            if self.position < last:  # after a pull that ended early, this names a hole or an absent server
                yield [await self._fetch(self.position + 1)]
