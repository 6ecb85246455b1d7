"""Stores snapshots in a stream beside the log: compressed chunks, then a manifest that vouches for them."""

import asyncio
import contextlib
import hashlib
import zlib
from datetime import datetime

import msgspec
from nats.js import errors as js_errors

from engine.log.jetstream import Stream
from engine.log.messages import UNDECODABLE
from statecharts.model.records import FORMAT, Restored
from statecharts.state import snapshot

CHUNK = 400 * 1024
OPENING = b'{"type":"Manifest"'


class Manifest(msgspec.Struct, tag=True):
    format: int
    seq: int
    time: datetime
    position: int  # the log's last message when it was taken
    anchor: str  # that message's hash, which tells this log from one that was lost and written over
    chunks: list[int]
    checksum: str
    number: int = 0  # its own message


def hashed(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()


class Snapshots:
    def __init__(self, stream: Stream, log: Stream) -> None:
        self.stream, self._log = stream, log

    async def save(self, record: Restored, position: int, anchor: str) -> Manifest:
        state = memoryview(record.state)
        packer, packed = zlib.compressobj(1), bytearray()
        for start in range(0, len(state), CHUNK):
            packed += packer.compress(state[start : start + CHUNK])
            await asyncio.sleep(0)  # a large fleet must not hold up the event loop
        packed += packer.flush()
        pieces = (packed[start : start + CHUNK] for start in range(0, len(packed), CHUNK))
        chunks = [await self.stream.add(b"z" + piece) for piece in pieces]
        manifest = Manifest(FORMAT, record.seq, record.time, position, anchor, chunks, "")
        manifest.checksum = _checksum(manifest, bytes(packed))
        manifest.number = await self.stream.add(msgspec.json.encode(manifest))
        return manifest

    async def manifests(self) -> list[Manifest]:
        """Newest first."""
        found, chunks = [], set[int]()
        numbers = await self.stream.numbers() or range(0)
        for number in reversed(numbers):
            data = None if number in chunks else await self.stream.fetch(number)
            if data and data.startswith(OPENING):
                with contextlib.suppress(*UNDECODABLE):
                    manifest = msgspec.json.decode(data, type=Manifest)
                    if manifest.time.tzinfo and manifest.position > 0 and min(manifest.chunks, default=0) > 0:
                        found.append(msgspec.structs.replace(manifest, number=number))
                        chunks.update(manifest.chunks)
        return found

    async def load(self, manifest: Manifest) -> Restored | None:
        """None unless it is whole, readable, and of this very log."""
        anchor = await self._log.fetch(manifest.position)
        if manifest.format > FORMAT or anchor is None or hashed(anchor) != manifest.anchor:
            return None
        packed = b"".join([(await self.stream.fetch(number) or b"")[1:] for number in manifest.chunks])
        if _checksum(manifest, packed) != manifest.checksum:
            return None
        record = Restored(seq=manifest.seq, time=manifest.time, state=msgspec.Raw(zlib.decompress(packed)))
        try:
            snapshot.read(record)
        except msgspec.DecodeError:
            return None
        return record

    async def remove(self, manifest: Manifest) -> None:
        for number in (manifest.number, *manifest.chunks):
            with contextlib.suppress(js_errors.APIError):  # gone already
                await self.stream.js.delete_msg(self.stream.name, number)


def _checksum(manifest: Manifest, packed: bytes) -> str:
    return hashed(f"{manifest.seq} {manifest.time.isoformat()} {manifest.position} ".encode() + packed)
