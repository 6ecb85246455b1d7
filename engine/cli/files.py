"""Reads what `-f` names: one exported log, or dumps."""

import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import datetime
from pathlib import Path
from typing import Any

from engine.cli.terminal import Progress, warn
from engine.errors import UserError, cause_of
from engine.log.exports import is_export, read_export
from engine.sources.dumps import opening
from engine.sources.dumps.collecting import Collector
from engine.sources.dumps.dump import Dump
from engine.sources.dumps.history import in_order, play
from engine.sources.dumps.texts import COLLECT
from statecharts.model.records import Record

MOST_WARNINGS = 20


def read_files(
    paths: list[str],
    now: datetime | None,
    take: Callable[[Record], bool],
    with_last: Callable[[Dump], None] = lambda dump: None,
) -> str:
    """Says what they were."""
    parts: list[Dump] = []
    problems: list[str] = []
    with ExitStack() as stack:
        progress = stack.enter_context(Progress())
        for path in dict.fromkeys(paths):
            name = "standard input" if path == "-" else path
            collector = Collector(name, progress.show)
            try:
                if path != "-" and Path(path).is_dir():
                    collector.read_all(opening.in_folder(Path(path)))
                    collector.dump.paths.append(Path(path))
                else:
                    file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
                    stream = opening.decompressed(file)
                    if opening.is_archive(stream):
                        collector.read_all(opening.in_archive(stream, file))
                        collector.dump.is_piped = path == "-" or not Path(path).is_file()
                        collector.dump.paths += [] if collector.dump.is_piped else [Path(path)]
                    elif not is_export(stream.head):
                        progress.show(f"Reading {name}")
                        collector.read_one(name, stream.buffered().read(opening.LARGEST_FILE + 1))
                    elif len(set(paths)) > 1 or now:
                        raise UserError(f"{name} is an exported log: give it alone, and without --now")
                    else:
                        break
            except opening.DAMAGE as error:
                raise UserError(f"Cannot read {name}: {cause_of(error)}") from None
            parts.append(collector.dump)
            problems += collector.problems
        else:
            progress.clear()
            return _play(parts, problems, now, take, with_last)
        all(map(take, read_export(stream.buffered(), name, warn)))
        return name


def _play(
    parts: list[Dump],
    problems: list[str],
    now: datetime | None,
    take: Callable[[Record], bool],
    with_last: Callable[[Dump], None],
) -> str:
    if not any(held for each in parts for held in each.objects.values()):
        names = ", ".join(each.origin for each in parts)
        raise UserError(
            problems[0] if problems else f"{names} holds no Machine, Node, pool or CSR. {COLLECT}"
        )
    for problem in problems[:MOST_WARNINGS]:
        warn(f"warning: {problem}")
    if len(problems) > MOST_WARNINGS:
        warn(f"warning: {len(problems) - MOST_WARNINGS} more files are broken")
    dumps = in_order(parts)
    play(dumps, (now, "--now") if now else None, take)
    with_last(dumps[-1])
    return "; then ".join(f"{each.sort} {each.origin}".strip() for each in dumps)
