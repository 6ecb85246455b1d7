"""The few calls that we make on a JetStream stream, with their failures in our words."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Iterator
from typing import NamedTuple

from nats import errors
from nats.aio.client import Client
from nats.aio.msg import Msg
from nats.js import api
from nats.js import errors as js_errors

from engine.errors import Unreachable, cause_of

IN_FLIGHT = 250  # messages
IN_FLIGHT_BYTES = 16 * 2**20  # NATS drops a client for which 64 MiB are waiting
BATCH_IS_FULL = "Message Size Exceeds MaxBytes"
ENDS_OF_A_BATCH = (BATCH_IS_FULL, "Batch Completed")
SILENCE_SECONDS = 5
FAILURES = (errors.Error, TimeoutError, OSError)


class Extent(NamedTuple):
    first: int
    holes: int  # messages after that which were deleted


class Stream:
    def __init__(self, client: Client, name: str, subject: str) -> None:
        self._client = client
        self.js, self.name, self.subject = client.jetstream(timeout=3), name, subject

    async def ensure(self, replicas: int | None, **config: object) -> None:
        """Makes it if need be, and changes nothing but the number of replicas if that is given."""
        try:
            present = (await self.js.stream_info(self.name)).config
        except js_errors.NotFoundError:
            fixed = {"name": self.name, "subjects": [self.subject], "storage": api.StorageType.FILE}
            await self.js.add_stream(api.StreamConfig(), num_replicas=replicas or 1, **fixed, **config)
        else:
            if replicas and present.num_replicas != replicas:
                await self.js.update_stream(present, num_replicas=replicas)

    async def numbers(self) -> range | None:
        """Of its messages; None if there is no such stream. An empty range still ends after the last."""
        try:
            state = (await self.js.stream_info(self.name)).state
        except js_errors.NotFoundError:
            return None
        return range(state.first_seq if state.messages else state.last_seq + 1, state.last_seq + 1)

    async def extent(self) -> Extent:
        state = (await self.js.stream_info(self.name)).state
        if not state.messages:
            return Extent(state.last_seq + 1, 0)
        return Extent(state.first_seq, state.last_seq + 1 - state.first_seq - state.messages)

    async def pull(self, numbers: range) -> AsyncGenerator[list[bytes], None]:
        """Their data, some at a time. It ends early at a message that was deleted, or lost on its way.

        nats-py lets pushed messages pile up in memory, and its own `fetch` sets a timer for each.
        """
        config = api.ConsumerConfig(
            deliver_policy=api.DeliverPolicy.BY_START_SEQUENCE,
            opt_start_seq=numbers.start,
            ack_policy=api.AckPolicy.NONE,
            inactive_threshold=60,
            mem_storage=True,
            num_replicas=1,
        )
        consumer = await self.js.add_consumer(self.name, config)
        next_subject = f"{api.DEFAULT_PREFIX}.CONSUMER.MSG.NEXT.{self.name}.{consumer.name}"
        queue: asyncio.Queue[Msg] = asyncio.Queue()
        subscription = await self._client.subscribe(self._client.new_inbox(), cb=queue.put)

        async def ask(start: int) -> range:
            if batch := range(start, min(start + IN_FLIGHT, numbers.stop)):
                request = b'{"batch":%d,"max_bytes":%d}' % (len(batch), IN_FLIGHT_BYTES)
                await self._client.publish(next_subject, request, subscription.subject)
            return batch

        wanted = numbers.start
        try:
            asked = await ask(wanted)
            while asked:
                try:
                    arrived = [await asyncio.wait_for(queue.get(), SILENCE_SECONDS)]
                except TimeoutError:
                    return
                arrived += (queue.get_nowait() for _ in range(queue.qsize()))
                is_full = any(_status(message) == BATCH_IS_FULL for message in arrived)
                arrived = [message for message in arrived if _status(message) not in ENDS_OF_A_BATCH]
                found = []
                for message in arrived:
                    if _number(message) != wanted:
                        break
                    found.append(message.data)
                    wanted += 1
                if len(found) < len(arrived) or (is_full and wanted == asked.start):
                    asked = range(0)
                elif is_full or wanted == asked.stop:
                    asked = await ask(wanted)
                if found:
                    yield found
        finally:
            with contextlib.suppress(*FAILURES):
                await subscription.unsubscribe()
                if self._client.is_connected:
                    await self.js.delete_consumer(self.name, consumer.name)

    async def fetch(self, number: int) -> bytes | None:
        try:
            return (await self.js.get_msg(self.name, number)).data or b""
        except js_errors.NotFoundError:
            return None

    async def add(self, data: bytes, headers: dict[str, str] | None = None) -> int:
        return (await self.js.publish(self.subject, data, timeout=3, headers=headers)).seq

    async def drop_before(self, number: int) -> None:
        if number > 1:  # for 0 and 1, some servers drop all
            await self.js.purge_stream(self.name, seq=number)


def _status(message: Msg) -> str:
    return "" if message.reply else (message.headers or {}).get(api.Header.DESCRIPTION, "")


def _number(message: Msg) -> int:
    """From its reply subject, in either form. A status has none. `Msg.metadata` parses far more."""
    tokens = message.reply.split(".")
    return int(tokens[5 if len(tokens) == 9 else 7]) if message.reply else 0


@contextlib.contextmanager
def naming_failures(address: str) -> Iterator[None]:
    try:
        yield
    except js_errors.ServiceUnavailableError as error:
        why = error.description or "Is it started with -js, and has its cluster a leader?"
        raise Unreachable(f"NATS at {address} offers no JetStream. {why}") from None
    except js_errors.APIError as error:
        raise Unreachable(f"NATS at {address} refused: {error.description}") from None
    except FAILURES as error:
        raise Unreachable(f"Cannot reach NATS at {address}: {cause_of(error)}") from None
