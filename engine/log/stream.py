"""One cluster's log, as a JetStream stream with one writer at a time.

A `Log` keeps a position: the last NATS message that it has read or written. Each append expects the stream to
end there, so NATS refuses a writer that another has overtaken, and that one gets `Fenced`.

Damage stops nobody. A reader passes over messages that are missing or none of ours, gives `RecordsLost` for
the records that went with them, and after that the next good snapshot, which makes up for them.
"""

import asyncio
import contextlib
import itertools
from collections.abc import AsyncGenerator, Callable, Sequence
from datetime import datetime

import structlog
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import errors as js_errors

from engine import metrics
from engine.errors import Fenced, Unreachable, UserError, cause_of
from engine.log.jetstream import FAILURES, Extent, Stream, naming_failures
from engine.log.messages import Damaged, Unpacker, pack, unpack
from engine.log.snapshots import Manifest, Snapshots, hashed
from engine.waiting import backoff
from statecharts.model.records import Record, RecordsLost, Restored, first_seq, tells_of_gap

PREFIX = "MACHINELOG_"
FEW = 20  # messages that are fetched one by one, since a consumer would cost more
MOST_WARNINGS = 10

logger = structlog.get_logger()


def _is_before(manifest: Manifest, until: int | datetime | None) -> bool:
    if isinstance(until, int):
        return manifest.seq <= until
    return until is None or manifest.time <= until


class Log:
    def __init__(self, client: Client, address: str, cluster: str, uid: str) -> None:
        self.client, self.address, self.cluster, self.uid = client, address, cluster, uid
        self.stream = Stream(client, PREFIX + cluster, self.subject("log"))
        self.snapshots = Snapshots(self.side_stream("snapshots"), self.stream)
        self.position = 0  # the last message read or written
        self.behind = 0  # messages known to be there, and not yet read
        self.problem = ""  # why an append is being retried
        self.is_quiet = False  # about damage
        self._last = (0, b"")  # the number and data of the last message that was one of ours
        self._seq = 0
        self._name = f"The log of {cluster}"
        self._unpacker = Unpacker(self._name)
        self._extent = Extent(1, 0)
        self._repairs: dict[int, Manifest] = {}  # by position: the snapshots after a gap
        self._warnings = 0

    def subject(self, name: str) -> str:
        return f"machinelog.{self.cluster}.{name}"

    def side_stream(self, name: str) -> Stream:
        return Stream(self.client, f"MACHINELOG-{name}-{self.cluster}", self.subject(name))

    @property
    def anchor(self) -> str:
        return hashed(self._last[1])

    async def begin(self, skips: bool, until: int | datetime | None = None) -> list[Record]:
        """Finds where to read from, and gives the snapshot that stands for all before it, if one is used.

        With `skips` that is the newest good one before `until`. Else it is as early as the log allows.
        """
        with naming_failures(self.address):
            numbers = await self._numbers()
            self.position, self._extent = numbers.start - 1, await self.stream.extent()
            if not numbers and self.position:
                self._warn(f"is empty: its {self.position} messages were purged")
            manifests = await self.snapshots.manifests() if numbers else []
            usable = [manifest for manifest in manifests if skips and _is_before(manifest, until)]
            at_the_cut = [manifest for manifest in manifests if manifest.position == numbers.start]
            usable += [manifest for manifest in at_the_cut if manifest not in usable]
            for manifest in usable:
                record = await self._load(manifest)
                data = await self.stream.fetch(manifest.position) if record else None
                if record and data:
                    self.position, self._seq = manifest.position, manifest.seq
                    self._last = manifest.position, data
                    return [record]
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
                        yield await self._take(data)
                    self.behind = numbers.stop - 1 - self.position

    async def _take(self, data: bytes) -> list[Record]:
        number = self.position + 1
        try:
            records = self._unpacker.feed(data)
        except Damaged:
            self._pass_over(number, "cannot be read")
            return []
        first = first_seq(records[0]) if records else self._seq + 1
        try:
            if first != self._seq + 1:
                await self.confirm()  # else it only seems so, as what we read before was written over
            if first > self._seq + 1 or any(map(tells_of_gap, records)):
                self._repairs = {manifest.position: manifest for manifest in await self.snapshots.manifests()}
            repair = await self._load(self._repairs[number]) if number in self._repairs else None
        except (Unreachable, *FAILURES) as error:
            raise Fenced(f"NATS went away while a gap in the log was looked into: {error}") from None
        if first <= self._seq:
            self._pass_over(number, "repeats earlier records")
            return []
        if first > self._seq + 1:
            self._warn(f"has lost the records {self._seq + 1} to {first - 1}")
            records = [RecordsLost(first=self._seq + 1, seq=first - 1, time=records[0].time), *records]
        self.position, self._last = number, (number, data)
        self._seq = records[-1].seq if records else self._seq
        if repair and repair.seq == self._seq:
            self._repairs = {}
            return [*records, repair]
        return records

    async def _load(self, manifest: Manifest) -> Restored | None:
        if (record := await self.snapshots.load(manifest)) is None and not self.is_quiet:
            why = "it is damaged, or another log's"
            logger.warning(f"Passing over the snapshot of record {manifest.seq}: {why}")
        return record

    def _pass_over(self, number: int, why: str) -> None:
        self.position = number
        metrics.LOG_DAMAGE.inc()
        self._warn(f"has a message, number {number}, that {why}; passing over it")

    def _warn(self, words: str) -> None:
        self._warnings += 1
        if self._warnings <= MOST_WARNINGS and not self.is_quiet:
            more = " Further damage is not named." if self._warnings == MOST_WARNINGS else ""
            logger.warning(f"{self._name} {words}.{more}")

    async def ask_writer(self) -> Msg | None:
        """The answer holds the name of the process that writes the log."""
        try:
            return await self.client.request(self.subject("writer"), b"", timeout=3)
        except (errors.NoRespondersError, errors.TimeoutError):
            return None

    async def confirm(self) -> None:
        """Raises Fenced if what we read or wrote last has been lost, or written over."""
        number, data = last = self._last
        with naming_failures(self.address):
            if data and await self.stream.fetch(number) != data and last is self._last:
                raise Fenced("NATS has lost the end of the log")

    async def count_removed(self) -> int:
        """The messages that NATS has lost since we last looked. A cut at a snapshot is no loss."""
        with naming_failures(self.address):
            before, now = self._extent, await self.stream.extent()
            lost = max(now.holes - before.holes, 0)
            if now.first > before.first:
                cuts = {manifest.position for manifest in await self.snapshots.manifests()}
                if now.first not in cuts:
                    lost += now.first - before.first
        self._extent = now
        return lost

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
            self.position += 1
            self._last = self.position, data
            if self.problem:
                self.problem = ""
                logger.info("NATS takes records again")
        self._seq = records[-1].seq if records else self._seq

    async def _append(self, data: bytes) -> None:
        if not self.client.is_connected:
            raise errors.ConnectionReconnectingError
        while True:
            try:
                await self.stream.add(data, self._fence())
                return
            except FAILURES:
                # A refused or unanswered message may be stored all the same, by an earlier attempt.
                last = (await self._numbers()).stop - 1
                if last == self.position:
                    raise
                stored = await self.stream.fetch(self.position + 1) if last > self.position else None
                if stored == data:
                    return
                if stored is None or self._is_from_a_writer(stored):
                    raise Fenced("another writer has taken the log, or NATS has lost its end") from None
                if self._last[1] and await self.stream.fetch(self._last[0]) != self._last[1]:
                    raise Fenced("NATS has lost the end of the log") from None
                self._pass_over(self.position + 1, "cannot be read")

    def _is_from_a_writer(self, data: bytes) -> bool:
        try:
            unpack(data, self._name)
        except Damaged:
            return False
        except UserError:  # of a newer format
            pass
        return True

    def _fence(self) -> dict[str, str]:
        return {"Nats-Expected-Last-Sequence": str(self.position)}

    def _cause(self, error: Exception) -> str:
        if isinstance(error, js_errors.APIError):
            return error.description or "refused"
        return cause_of(error) if self.client.is_connected else "the connection is lost"

    async def _numbers(self) -> range:
        if (numbers := await self.stream.numbers()) is None:
            raise Fenced("NATS has lost the log")
        return numbers

    async def _next_present(self, last: int) -> list[bytes]:
        """Moves on past messages that were deleted."""
        start = number = self.position + 1
        while number <= last and (data := await self.stream.fetch(number)) is None:
            number += 1
        if number > start:
            if start not in await self._numbers():
                raise Fenced("NATS has dropped what we had yet to read")
            self.position = number - 1
            metrics.LOG_DAMAGE.inc(number - start)
            if number == start + 1:
                self._warn(f"lacks message {start}: it was deleted")
            else:
                self._warn(f"lacks messages {start} to {number - 1}: they were deleted")
        return [data] if number <= last and data is not None else []

    async def _messages(self, last: int) -> AsyncGenerator[list[bytes], None]:
        """Those after `position`, which the caller moves on."""
        while self.position < last:
            if last - self.position > FEW:
                unread = range(self.position + 1, last + 1)
                async with contextlib.aclosing(self.stream.pull(unread)) as pulled:
                    async for some in pulled:
                        yield some
            if self.position < last:  # after a pull that ended early, this finds a hole or an absent server
                yield await self._next_present(last)
