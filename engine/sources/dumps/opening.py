"""Finds the files in a folder or an archive. An archive is streamed, and a file is read only if asked for."""

import bz2
import gzip
import io
import lzma
import os
import shutil
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

LARGEST_FILE = 256 * 2**20
HEAD = 1024
COMPRESSIONS: dict[bytes, Callable[[Any], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    b"BZh": bz2.open,
}
DAMAGE = (EOFError, OSError, zlib.error, lzma.LZMAError, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Member:
    path: str
    size: int
    read: Callable[[], bytes]  # only until the next member is taken


class Stream(io.RawIOBase):
    """Any input, with its first bytes known, whether or not it can seek."""

    def __init__(self, file: Any) -> None:
        self._file = file
        self.head: bytes = b""
        while len(self.head) < HEAD and (more := file.read1(HEAD - len(self.head))):
            self.head += more
        self._held = self.head

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        # `read1` gives what came before a cut, where `read` would lose it to the error.
        data, self._held = (
            self._held[: len(buffer)] or self._file.read1(len(buffer)),
            self._held[len(buffer) :],
        )
        buffer[: len(data)] = data
        return len(data)

    def buffered(self) -> io.BufferedReader:
        return io.BufferedReader(self, 2**16)


def decompressed(file: Any) -> Stream:
    stream = Stream(file)
    for magic, opener in COMPRESSIONS.items():
        if stream.head.startswith(magic):
            return Stream(opener(stream.buffered()))
    return stream


def in_folder(folder: Path) -> Iterator[Member]:
    for parent, folders, names in os.walk(folder):
        folders.sort()
        for path in (Path(parent, name) for name in sorted(names)):
            if path.is_file():
                yield Member(path.absolute().as_posix(), path.stat().st_size, path.read_bytes)


def is_archive(stream: Stream) -> bool:
    return stream.head[257:262] == b"ustar" or stream.head.startswith(b"PK\x03\x04")


def in_archive(stream: Stream, file: Any) -> Iterator[Member]:
    """`file` is what `stream` was opened on."""
    if not stream.head.startswith(b"PK"):
        yield from _in_tar(stream)
    elif file.seekable() and zipfile.is_zipfile(file):
        yield from _in_zip(file)
    else:  # a zip's index is at its end
        with tempfile.TemporaryFile() as copy:
            shutil.copyfileobj(stream, copy)
            yield from _in_zip(copy)


def _in_tar(stream: Stream) -> Iterator[Member]:
    def read(info: tarfile.TarInfo) -> bytes:
        return file.read() if (file := archive.extractfile(info)) else b""

    with tarfile.open(fileobj=stream.buffered(), mode="r|", bufsize=2**16) as archive:
        while info := archive.next():
            if info.isfile():
                yield Member(info.name, info.size, partial(read, info))
            archive.members.clear()  # type: ignore[attr-defined]  # else it keeps a list of them all


def _in_zip(file: Any) -> Iterator[Member]:
    def read(info: zipfile.ZipInfo) -> bytes:
        try:
            with archive.open(info) as member:
                return member.read(LARGEST_FILE)
        except RuntimeError:
            raise zipfile.BadZipFile("it is encrypted, or compressed in an unknown way") from None

    with zipfile.ZipFile(file) as archive:
        for info in archive.infolist():
            if not info.is_dir():
                yield Member(info.filename.replace("\\", "/"), info.file_size, partial(read, info))
