"""How records are packed into NATS messages.

A commit is a list of records that count together or not at all. A large one spans several messages,
numbered by `part`; all but the last say `more`. One that its writer never finished is ignored.
"""

from collections.abc import Sequence

import msgspec

from engine.errors import UserError
from statecharts.records import FORMAT, Record

LARGEST_MESSAGE = 500 * 1024


class Header(msgspec.Struct):
    format: int


class Message(Header):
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


class Unpacker:
    def __init__(self, where: str) -> None:
        self._where = where
        self._held: list[Record] = []

    def feed(self, data: bytes, number: int) -> list[Record]:
        """The records that this message commits."""
        try:
            message = _decoder.decode(data)
        except msgspec.DecodeError as error:
            self._check_newer(data)
            raise UserError(f"{self._where} is damaged at message {number}: {error}") from None
        check_format(message.format, self._where)
        self._held = self._held + message.records if message.part else message.records
        return [] if message.more else self._held

    def _check_newer(self, data: bytes) -> None:
        try:
            header = msgspec.json.decode(data, type=Header)
        except msgspec.DecodeError:
            return
        check_format(header.format, self._where)
