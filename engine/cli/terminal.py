"""Writes for people and for programs. Text from a cluster stays text: it cannot steer the terminal."""

import shutil
import sys
import time
from collections.abc import MutableMapping, Sequence
from typing import Any, Self

import msgspec

from engine import clock
from engine.json_text import escaped


def plain(text: str) -> str:
    if text.isprintable():
        return text
    return "".join(each if each.isprintable() else each.encode("unicode_escape").decode() for each in text)


def say(line: str = "") -> None:
    print(plain(line))


def warn(line: str) -> None:
    print(f"machinelog: {plain(line)}", file=sys.stderr)


class Progress:
    """Silent for quick work. A terminal gets one line that changes; anything else, a line now and then."""

    def __init__(self) -> None:
        self._is_terminal, self._is_shown = sys.stderr.isatty(), False
        self._due = time.monotonic() + (0.5 if self._is_terminal else 5)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.clear()

    def show(self, line: str) -> None:
        if time.monotonic() < self._due:
            return
        if self._is_terminal:
            width = shutil.get_terminal_size().columns - 1
            print(f"\r\x1b[K{plain(line)[-width:]}", end="", file=sys.stderr, flush=True)
        else:
            warn(line)
        self._due, self._is_shown = time.monotonic() + (0.2 if self._is_terminal else 5), self._is_terminal

    def clear(self) -> None:
        if self._is_shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
        self._is_shown = False


def say_table(header: Sequence[str], rows: Sequence[Sequence[object]], with_header: bool = True) -> None:
    """Never wraps or shortens, so that a name can be copied and a line found with grep."""
    cells = [[plain("-" if each is None else str(each)) for each in row] for row in [header, *rows]]
    widths = [max(len(row[column]) for row in cells) for column in range(len(header))]
    for row in cells[0 if with_header else 1 :]:
        print("  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip())


def say_json(value: object, indent: int = 2) -> None:
    data = escaped(msgspec.json.encode(value))
    sys.stdout.buffer.write((msgspec.json.format(data, indent=indent) if indent else data) + b"\n")


def start_logging(as_json: bool = False) -> None:
    import logging

    import structlog

    def render(_: object, level: str, event: MutableMapping[str, Any]) -> str:
        now, message = clock.stamp(), event.pop("event")
        if as_json:
            line = msgspec.json.encode({"time": now, "level": level, "message": message, **event})
            return escaped(line).decode()
        return plain(
            " ".join([now, level.upper().ljust(7), message, *(f"{k}={v}" for k, v in event.items())])
        )

    structlog.configure(processors=[render], logger_factory=structlog.PrintLoggerFactory(sys.stderr))
    # Our dependencies log errors that we report ourselves, and may quote a URL's password.
    logging.getLogger().addHandler(logging.NullHandler())
