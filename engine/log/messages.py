"""How records are packed into NATS messages.

A commit is a list of records that count together or not at all. A large one spans several messages,
numbered by `part`; all but the last say `more`. One that its writer never finished is ignored.
"""

import contextlib
from collections.abc import Sequence
from datetime import UTC

import msgspec

from engine.errors import UserError
from statecharts.model.records import EPOCH, FORMAT, LAST_YEAR, Record, RecordsLost, Restored, first_seq

LARGEST_MESSAGE = 500 * 1024
LAST_SEQ = 2**53
NO_OFFSET = EPOCH.utcoffset()
UNDECODABLE = (msgspec.DecodeError, UnicodeError, RecursionError)


class Damaged(Exception):
    """A message is none of ours, or no longer as we wrote it."""


class Envelope(msgspec.Struct):
    """What the messages of every format have."""

    format: int
    records: list[msgspec.Raw]


class Message(msgspec.Struct):
    format: int
    part: int
    more: bool
    records: list[Record]


_encoder = msgspec.json.Encoder()
_decoder = msgspec.json.Decoder(Message)


def check_format(found: int, where: str) -> None:
    if found > FORMAT:
        raise UserError(f"{where} has format {found}, and this machinelog reads up to {FORMAT}. Upgrade it.")


def pack(records: Sequence[Record]) -> list[bytes]:
    parts: list[list[bytes]] = [[]]
    size = 0
    for line in map(_encoder.encode, records):
        if parts[-1] and size + len(line) > LARGEST_MESSAGE:
            parts.append([])
            size = 0
        parts[-1].append(line)
        size += len(line) + 1
    return [
        b'{"format":%d,"part":%d,"more":%s,"records":[%s]}'
        % (FORMAT, number, b"true" if number + 1 < len(parts) else b"false", b",".join(lines))
        for number, lines in enumerate(parts)
    ]


def is_sound(record: Record) -> bool:
    """Whether its number and time are ones that a writer can go on from."""
    time = record.time
    is_dated = time.utcoffset() == NO_OFFSET and EPOCH.year <= time.year <= LAST_YEAR
    return is_dated and 0 < first_seq(record) <= record.seq < LAST_SEQ


def unpack(data: bytes, where: str) -> Message:
    """Raises Damaged, or refuses a newer format."""
    try:
        message = _decoder.decode(data)
    except UNDECODABLE:
        with contextlib.suppress(*UNDECODABLE):
            check_format(msgspec.json.decode(data, type=Envelope).format, where)
        raise Damaged from None
    check_format(message.format, where)
    seq, time = None, None
    for record in message.records:
        # Most records only go on from the one before, in the same round, and so are as sound as that one.
        goes_on = seq == record.seq - 1 and record.time == time and record.time.tzinfo is UTC
        if not goes_on or type(record) in (RecordsLost, Restored) or record.seq == LAST_SEQ:
            follows = seq in (None, first_seq(record) - 1)
            if not follows or not is_sound(record) or isinstance(record, Restored):
                raise Damaged
        seq, time = record.seq, record.time
    return message


class Unpacker:
    def __init__(self, where: str) -> None:
        self._where = where
        self._held: list[Record] = []
        self._next_part = 0

    def feed(self, data: bytes) -> list[Record]:
        """The records that this message commits. A commit that lacks a part is ignored too."""
        message = unpack(data, self._where)
        if not message.part:
            self._held = message.records
        elif message.part == self._next_part and _follows(message.records, self._held):
            self._held = self._held + message.records
        else:
            self._next_part = 0
            return []
        self._next_part = message.part + 1 if message.more else 0
        return [] if message.more else self._held


def _follows(later: list[Record], earlier: list[Record]) -> bool:
    return bool(later and earlier) and first_seq(later[0]) == earlier[-1].seq + 1
