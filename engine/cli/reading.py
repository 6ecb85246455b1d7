"""Finds the records that a command reads: in files, NATS or the data directory, or by listing the cluster."""

import asyncio
from collections.abc import Callable
from contextlib import AsyncExitStack
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING

from msgspec.structs import replace

from engine import clock
from engine.cli import values
from engine.cli.default_source import chosen
from engine.cli.options import Source
from engine.cli.terminal import start_logging, warn
from engine.errors import UserError
from projections.history.corrected_times import CorrectedTimes
from projections.wording import moment, span
from statecharts.model.records import ClockCorrected, Record
from statecharts.reconcile.dedupe import is_ahead
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from statecharts.state.scrubbing import LogScrubber, scrub_fleet

if TYPE_CHECKING:
    from nats.aio.client import Client

Take = Callable[[Record], bool]  # gives False once it has had enough
Point = int | datetime | None


def read(
    source: Source,
    use: Callable[[Record], object],
    until: Point = None,
    at_end: Callable[[str], None] | None = None,
    skips: bool = False,
    as_stored: bool = False,
    corrections: list[ClockCorrected] | None = None,
    if_cut_off: Callable[[], None] = lambda: None,
) -> str:
    """Hands over each record up to `until`, and says where they came from.

    With `at_end` it follows the live log for ever, and calls that whenever it has caught up.
    With `skips` a snapshot may stand for records that the log still has.
    With `as_stored` a live log's records are not scrubbed again, so the caller must show none as it is.
    A history gets corrected times. With `skips` or `corrections`, records keep those that they were stored
    with, and the log's corrections are added to that list before the first record is handed over.
    """
    last, has_more = 0, False
    keeps_times = skips or corrections is not None
    corrections = [] if corrections is None else corrections
    times = CorrectedTimes(corrections)

    def take(record: Record) -> bool:
        nonlocal last, has_more
        shown = times.of(record)
        if until is not None and (record.seq > until if isinstance(until, int) else shown.time > until):
            if not last:
                raise UserError(f"The log begins later, with record {record.seq} at {moment(shown.time)}")
            has_more = True
            return False
        last = record.seq
        use(record if keeps_times else shown)
        return True

    if source.file:
        from engine.cli.files import read_files

        now = values.time(source.now, "--now")
        origin = read_files(
            source.file,
            now,
            take,
            namespaces=source.namespaces,
            corrections=corrections,
            if_cut_off=if_cut_off,
        )
    else:
        start_logging()
        scrubbed = LogScrubber()
        show = take if as_stored else lambda record: take(scrubbed(record))
        origin = asyncio.run(_read_live(chosen(source), show, at_end, skips, until, corrections))
    if not last:
        raise UserError(f"There are no records in {origin}")
    if isinstance(until, int) and last < until:
        why = "it was lost" if has_more else f"it ends with record {last}"
        raise UserError(f"There is no record {until} in {origin}: {why}")
    return origin


def read_fleet(source: Source, until: Point = None) -> tuple[Fleet, str]:
    fleet = Fleet()

    def note_cut() -> None:
        fleet.run = replace(fleet.run, is_damaged=True)

    origin = read(source, partial(apply, fleet), until, skips=True, as_stored=True, if_cut_off=note_cut)
    if not source.file:
        scrub_fleet(fleet)
    return fleet, origin


def point_in(source: Source, text: str | None, option: str) -> Point:
    """A span such as 10m is counted back from the cluster's time, which must be asked for first."""
    if text and values.span_ago(text) and not source.file:
        start_logging()
        asyncio.run(_ask_the_time(chosen(source, is_quiet=True)))
    return values.point(text, option)


async def _ask_the_time(source: Source) -> None:
    from engine.clients.kube import connect
    from engine.cluster.timekeeper import set_clock
    from engine.log import server
    from engine.log.opening import existing, open_existing
    from engine.log.writer_time import set_clock_by_writer

    async with AsyncExitStack() as stack:
        if lists_the_cluster(source):
            kube = await connect(source.kubeconfig)
            stack.push_async_callback(kube.close)
            await set_clock(kube)
        elif source.nats or server.is_served(source.folder):
            client, address = await _connect(source, stack)
            for cluster in [source.cluster] if source.cluster else await existing(client, address):
                if await set_clock_by_writer(await open_existing(client, address, cluster)):
                    return


def heading(fleet: Fleet, origin: str) -> str:
    now = clock.now()
    age = f"{span(fleet.now - now)} in the future" if is_ahead(fleet, now) else f"{span(now - fleet.now)} ago"
    note = f"{age}, record {fleet.seq}"
    if fleet.run.taken:
        note = f"{fleet.run.taken_by if fleet.now >= fleet.run.taken else 'inferred'}, {note}"
    return ", ".join(filter(None, [fleet.run.cluster, origin, f"as of {moment(fleet.now)} ({note})"]))


def lists_the_cluster(source: Source) -> bool:
    from engine.log import server

    is_named = source.file or source.nats or source.data_dir
    return not is_named and bool(source.kubeconfig or not server.holds_a_log(source.folder))


def clusters_in(source: Source) -> list[str]:
    """The names of the logs that NATS holds."""
    from engine.log.opening import existing

    async def ask() -> list[str]:
        async with AsyncExitStack() as stack:
            return list(await existing(*await _connect(source, stack)))

    if lists_the_cluster(source):
        raise UserError("--all-clusters reads the logs that a NATS server holds: name it with --nats")
    start_logging()
    return asyncio.run(ask())


async def _connect(source: Source, stack: AsyncExitStack) -> tuple["Client", str]:
    """Also gives the server's address, as it may be shown."""
    from engine.log import connection, server

    if not source.nats and not server.holds_a_log(source.folder):
        raise UserError(f"There is no log in {source.folder}. `machinelog run --data-dir` starts one.")
    client = await connection.connect(
        source.nats or await stack.enter_async_context(server.reading(source.folder)),
        connection.Security(*source.nats_files) if source.nats else None,
    )
    stack.push_async_callback(connection.close, client)
    return client, connection.shown(source.nats) if source.nats else str(source.folder)


async def _read_live(
    source: Source,
    take: Take,
    at_end: Callable[[str], None] | None,
    skips: bool,
    until: Point,
    corrections: list[ClockCorrected],
) -> str:
    from engine.errors import Fenced
    from engine.log import server
    from engine.log.corrections import corrections_in
    from engine.log.opening import open_existing
    from engine.log.writer_time import keeping_clock_by_writer, set_clock_by_writer

    folder = source.folder
    if lists_the_cluster(source):
        if at_end:
            raise UserError("--follow needs the log of a daemon: name it with --nats or --data-dir")
        return await _list_once(source, take)
    if source.now:
        raise UserError("--now is for a dump. For an earlier point in a log, use --at or --until.")
    if at_end and not source.nats and server.holds_a_log(folder) and not server.is_served(folder):
        raise UserError(f"--follow and --watch need a running daemon, and none runs on {folder}")
    async with AsyncExitStack() as stack:
        client, address = await _connect(source, stack)
        log, origin = await open_existing(client, address, source.cluster), f"the log at {address}"
        lost = warn if source.nats else lambda _: warn(f"The daemon on {folder} has stopped")
        commits = log.follow(lambda: at_end(origin), lost) if at_end else log.read()
        stack.push_async_callback(commits.aclose)
        is_written = await set_clock_by_writer(log)
        await stack.enter_async_context(keeping_clock_by_writer(log))
        try:
            if not skips or isinstance(until, datetime):
                corrections += await corrections_in(log)
            all(map(take, await log.begin(skips, until)))
            async for records in commits:
                if not all(map(take, records)):
                    break
        except Fenced as error:
            raise UserError(f"Cannot read the log at {address}: {error}") from None
        if skips and until is None and not is_written:
            warn(f"warning: no daemon is writing the log of {log.cluster}, so it may be out of date")
    return origin


async def _list_once(source: Source, take: Take) -> str:
    from engine.apis.kind import Namespaces
    from engine.sources.dumps.history import play, play_round
    from engine.sources.live_dump import list_cluster, list_drains

    values.time(source.now, "--now")  # a bad value is refused at once
    name, dump = await list_cluster(source.kubeconfig, Namespaces(*source.namespaces))
    now = values.time(source.now, "--now")  # the listing has set the clock
    if fleet := play([dump], (now, "--now") if now else (clock.now(), "the clock"), take, name):
        play_round(fleet, await list_drains(source.kubeconfig, fleet), fleet.now, take)
    return dump.origin
