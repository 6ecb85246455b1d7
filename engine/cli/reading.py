"""Finds the records that a command is to read: in files, in NATS, in the data folder, or by one look."""

import asyncio
import os
import sys
from collections.abc import Callable
from contextlib import AsyncExitStack, ExitStack
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from engine import clock
from engine.cli.terminal import warn
from engine.errors import UserError, cause_of
from engine.log.exports import read_export
from projections.wording import moment, span
from statecharts.fleet import Fleet
from statecharts.fold import apply
from statecharts.records import Record

Take = Callable[[Record], bool]  # gives False once it has had enough


def default_data_dir() -> Path:
    return Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local" / "state") / "machinelog"


@dataclass(frozen=True)
class Source:
    files: list[str]
    nats: str | None
    cluster: str | None
    data_dir: Path | None
    kubeconfig: str | None
    namespace: str

    def read(self, use: Callable[[Record], object], until: int | datetime | None = None) -> str:
        """Hands over each record up to `until`, and says where they came from."""
        count = 0

        def take(record: Record) -> bool:
            nonlocal count
            if until is not None and (record.seq > until if isinstance(until, int) else record.time > until):
                if not count:
                    raise UserError(
                        f"The log begins later, with record {record.seq} at {moment(record.time)}"
                    )
                return False
            count += 1
            use(record)
            return True

        origin = self._read_files(take) if self.files else asyncio.run(self._read_live(take))
        if not count:
            raise UserError(f"There are no records in {origin}")
        if isinstance(until, int) and count < until:
            raise UserError(f"There is no record {until} in {origin}: it ends with record {count}")
        return origin

    def fleet(self, until: int | datetime | None = None) -> tuple[Fleet, str]:
        fleet = Fleet()
        return fleet, self.read(lambda record: apply(fleet, record), until)

    def _read_files(self, take: Take) -> str:
        if len(self.files) > 1:
            raise UserError("-f: give one exported log at a time")
        path = self.files[0]
        name = "standard input" if path == "-" else path
        with ExitStack() as stack:
            try:
                file: Any = sys.stdin.buffer if path == "-" else stack.enter_context(open(path, "rb"))
            except OSError as error:
                raise UserError(f"Cannot read {name}: {cause_of(error)}") from None
            all(map(take, read_export(file, name, warn)))
        return name

    async def _read_live(self, take: Take) -> str:
        from engine.log import connection, server
        from engine.log.stream import Fenced, open_existing

        folder = self.data_dir or default_data_dir()
        if not self.nats and not self.data_dir and (self.kubeconfig or not server.holds_a_log(folder)):
            return await self._look(take)
        if not self.nats and not server.holds_a_log(folder):
            raise UserError(f"There is no log in {folder}. `machinelog run --data-dir` starts one.")
        async with AsyncExitStack() as stack:
            client = await connection.connect(
                self.nats or await stack.enter_async_context(server.reading(folder))
            )
            stack.push_async_callback(connection.close, client)
            address = connection.shown(self.nats) if self.nats else str(folder)
            commits = (await open_existing(client, address, self.cluster)).read()
            stack.push_async_callback(commits.aclose)
            try:
                async for records in commits:
                    if not all(map(take, records)):
                        break
            except Fenced as error:
                raise UserError(f"Cannot read the log at {address}: {error}") from None
        return f"the log at {address}"

    async def _look(self, take: Take) -> str:
        from engine.sources.look import look

        address, records = await look(self.kubeconfig, self.namespace)
        all(map(take, records))
        return f"one look at {address}"


def heading(fleet: Fleet, origin: str) -> str:
    age = span(clock.now() - fleet.now)
    return f"{fleet.run.cluster}, {origin}, as of {moment(fleet.now)} ({age} ago, record {fleet.seq})"
