"""One cluster's log, as a JetStream stream with one writer at a time."""

import asyncio
import contextlib
import itertools
import re
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator, Sequence

import structlog
from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js import errors as js_errors

from engine.backoff import backoff
from engine.errors import Unreachable, UserError, cause_of
from engine.log.messages import Unpacker, pack
from statecharts.records import Record

PREFIX = "MACHINELOG_"
OWNER = "machinelog log of the cluster whose kube-system UID is "
FEW = 20  # messages that are fetched one by one, since a consumer would cost more
FAILURES = (errors.Error, TimeoutError, OSError)

logger = structlog.get_logger()


class Fenced(Exception):
    """The stream is no longer as this process left it."""


class Log:
    def __init__(self, client: Client, address: str, cluster: str) -> None:
        self.client = client
        self.cluster = cluster
        self.address = address
        self.position = 0  # the last message read or written
        self.problem = ""  # why an append is being retried
        self._js = client.jetstream()
        self._stream = PREFIX + cluster
        self._subject = f"machinelog.{cluster}.log"
        self._unpacker = Unpacker(f"The log of {cluster}")

    async def read(self) -> AsyncGenerator[list[Record], None]:
        """The commits from `position` to the present end."""
        with _naming_failures(self.address):
            last = await self._last()
            if last < self.position:
                raise Fenced("NATS has lost the end of the log")
            async for number, data in self._messages(last):
                records = self._unpacker.feed(data, number)
                self.position = number
                yield records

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
            if self.problem:
                self.problem = ""
                logger.info("NATS takes records again")

    async def _append(self, data: bytes) -> None:
        if not self.client.is_connected:
            raise errors.ConnectionReconnectingError
        try:
            fence = {"Nats-Expected-Last-Sequence": str(self.position)}
            await self._js.publish(self._subject, data, timeout=3, headers=fence)
        except FAILURES:
            # A refused or unanswered message may be stored all the same, by an earlier attempt.
            last = await self._last()
            if last == self.position:
                raise
            if last < self.position or await self._fetch(self.position + 1) != data:
                raise Fenced("another writer has taken the log, or NATS has lost its end") from None

    def _cause(self, error: Exception) -> str:
        if isinstance(error, js_errors.APIError):
            return error.description or "refused"
        return cause_of(error) if self.client.is_connected else "the connection is lost"

    async def _last(self) -> int:
        try:
            return (await self._js.stream_info(self._stream)).state.last_seq
        except js_errors.NotFoundError:
            raise Fenced("NATS has lost the log") from None

    async def _fetch(self, number: int) -> bytes:
        try:
            return (await self._js.get_msg(self._stream, number)).data or b""
        except js_errors.NotFoundError:
            raise self._hole(number) from None

    def _hole(self, number: int) -> UserError:
        return UserError(f"The log of {self.cluster} lacks message {number}: it was purged or deleted")

    async def _messages(self, last: int) -> AsyncIterator[tuple[int, bytes]]:
        numbers = range(self.position + 1, last + 1)
        if len(numbers) <= FEW:
            for number in numbers:
                yield number, await self._fetch(number)
            return
        queue: asyncio.Queue[Msg] = asyncio.Queue(64)
        start = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE, opt_start_seq=numbers[0]
        )
        subscription = await self._js.subscribe(
            self._subject, cb=queue.put, stream=self._stream, config=start, ordered_consumer=True
        )
        try:
            for number in numbers:
                message = await asyncio.wait_for(queue.get(), 15) if queue.empty() else queue.get_nowait()
                if message.metadata.sequence.stream != number:
                    raise self._hole(number)
                yield number, message.data
        finally:
            with contextlib.suppress(*FAILURES):
                await subscription.unsubscribe()


async def open_for_cluster(client: Client, address: str, name: str, uid: str, alone: bool) -> Log:
    """The cluster's log, made if need be. `alone` says that this NATS holds no other cluster's."""
    name = re.sub(r"[^A-Za-z0-9_-]", "-", name)
    logs = await _logs(client, address)
    for cluster, owner in logs.items():
        if owner == uid:
            return Log(client, address, cluster)
    for cluster, owner in logs.items():
        if alone or cluster == name:
            raise UserError(
                f"The log {cluster} at {address} belongs to another cluster: its kube-system UID is {owner}, "
                f"and this one's is {uid}. Check the kubeconfig, or use another --data-dir or --nats."
            )
    with _naming_failures(address):
        await client.jetstream().add_stream(
            name=PREFIX + name,
            description=OWNER + uid,
            subjects=[f"machinelog.{name}.log"],
            storage=api.StorageType.FILE,
            discard=api.DiscardPolicy.NEW,
        )
    return Log(client, address, name)


async def open_existing(client: Client, address: str, cluster: str | None) -> Log:
    logs = sorted(await _logs(client, address))
    if not logs:
        raise UserError(f"There is no log at {address}. `machinelog run` starts one.")
    if cluster is None and len(logs) > 1:
        raise UserError(f"{address} holds the logs of {', '.join(logs)}. Choose one with --cluster.")
    if cluster is not None and cluster not in logs:
        raise UserError(f"{address} holds no log of {cluster}, only of {', '.join(logs)}.")
    return Log(client, address, cluster or logs[0])


async def _logs(client: Client, address: str) -> dict[str, str]:
    """Each log's cluster name, with that cluster's UID."""
    with _naming_failures(address):
        streams = [each.config for each in await client.jetstream().streams_info()]
    return {
        each.name.removeprefix(PREFIX): (each.description or "unknown").removeprefix(OWNER)
        for each in streams
        if each.name and each.name.startswith(PREFIX)
    }


@contextlib.contextmanager
def _naming_failures(address: str) -> Iterator[None]:
    try:
        yield
    except js_errors.ServiceUnavailableError:
        raise Unreachable(f"NATS at {address} offers no JetStream. Is it started with -js?") from None
    except js_errors.APIError as error:
        raise Unreachable(f"NATS at {address} refused: {error.description}") from None
    except FAILURES as error:
        raise Unreachable(f"Cannot reach NATS at {address}: {cause_of(error)}") from None
