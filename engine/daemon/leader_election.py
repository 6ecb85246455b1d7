"""Takes turns at the log: follows it as a standby, and writes it whenever this process may.

Each turn rebuilds the fleet from the log, and follows the log until this process may write: a managing one
once it holds the Lease, a watching one while no writer answers. It claims the log with `RunStarted`, and
runs until it is stopped or fenced, or its duties or the clock change. Then the next turn begins afresh.
"""

import asyncio
import contextlib
import secrets
from collections.abc import Awaitable, Callable
from functools import partial
from importlib.metadata import version

import structlog

from engine import clock, isolation
from engine.clients.kube import ApiError, Kube
from engine.cluster.timekeeper import Timekeeper
from engine.daemon.lease import RENEW_SECONDS, Lease
from engine.daemon.loop import Loop
from engine.daemon.options import Options
from engine.daemon.run import run
from engine.errors import Fenced, Unreachable, UserError
from engine.log.jetstream import FAILURES
from engine.log.stream import Log
from engine.log.times import answer_as_writer
from engine.waiting import in_background, wait_at_most
from projections.wording import span
from statecharts.model.records import ClockCorrected, Fact, RunStarted
from statecharts.reconcile.dedupe import is_ahead
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

STANDBY_SECONDS = 0.5

logger = structlog.get_logger()


class Leader:
    def __init__(self, options: Options, kube: Kube, lease: Lease, identity: str) -> None:
        self._options, self._kube, self._lease, self._identity = options, kube, lease, identity
        self._timekeeper = Timekeeper(kube)
        self._jumps = 0  # of the clock, before the present run
        self._log: Log | None = None
        self._loop: Loop | None = None
        self._waits_for = "the log to be read"
        self._said = ""
        self.fleet = Fleet()
        self.is_writing = False

    @property
    def problem(self) -> str:
        """Why this process is not ready, or nothing."""
        if not self.is_writing or self._log is None:
            return self._waits_for and f"Waiting for {self._waits_for}"
        if self._log.problem or self.fleet.can_decide:
            return self._log.problem
        return "Waiting for a full view of the cluster"

    @property
    def log_name(self) -> str:
        return self._log.cluster if self._log else ""

    @property
    def cannot_write(self) -> bool:
        return bool(self._log and self._log.problem)

    @property
    def lag(self) -> int:
        """Facts that wait to be stored or, on a standby, messages that wait to be read."""
        if self._loop and self.is_writing:
            return self._loop.waiting
        return self._log.behind if self._log else 0

    async def serve(self, open_log: Callable[[], Awaitable[Log]], stop: asyncio.Event) -> None:
        with in_background(isolation.restarting("the clock", self._timekeeper.keep)):
            while not stop.is_set():
                await self._take_a_turn(open_log, stop)

    async def _take_a_turn(self, open_log: Callable[[], Awaitable[Log]], stop: asyncio.Event) -> None:
        # A run that has ended may have applied decisions that were never stored.
        self.fleet, self._waits_for = Fleet(), "the log to be read"
        try:
            self._log = log = await open_log()
            for record in await log.begin(skips=True):
                apply(self.fleet, record)
                logger.info(f"Starting from the snapshot of record {record.seq}")
            await self._write(await self._claim(log), log, stop)
        except Fenced as reason:
            logger.warning(f"No longer writing the log: {reason}")
            await asyncio.sleep(STANDBY_SECONDS)
        except Unreachable as error:
            self._say_once(str(error))
            await asyncio.sleep(STANDBY_SECONDS)
        except UserError:
            raise
        except Exception as error:
            isolation.report_fault("a run", error)
            await asyncio.sleep(RENEW_SECONDS)

    async def _claim(self, log: Log) -> Loop:
        while True:
            try:
                await self._catch_up(log)
                # Nothing is written by a clock that the API server has not set, or that is in doubt.
                if not self._timekeeper.has_checked:
                    await self._timekeeper.check()
                await self._timekeeper.catch_up()
                if await self._may_write(log):
                    await self._catch_up(log)
                    await log.confirm()
                    if await log.count_removed():
                        # Whoever wrote since then never read them, so our state may not be the log's.
                        raise Fenced("NATS has lost messages that this standby had read")
                    self._loop = loop = Loop(self.fleet, log, self._timekeeper.catch_up)
                    self._jumps = self._timekeeper.jumps
                    with contextlib.suppress(Fenced):  # by a watching run, which we outrank: try again
                        await loop.store([self._opening(log), *await self._correction()])
                        return loop
                    continue
                self._waits_for = ""  # a standby that has read the log is ready
            except (Unreachable, ApiError) as error:
                self._waits_for = f"a server: {error}"
                self._say_once(str(error))
            await asyncio.sleep(STANDBY_SECONDS)

    async def _catch_up(self, log: Log) -> None:
        async for records in log.read():
            for record in records:
                apply(self.fleet, record)

    async def _correction(self) -> list[Fact]:
        """For a log whose time lies ahead. Ours may be the wrong one, so the API server is asked first."""
        if not is_ahead(self.fleet, clock.now()):
            return []
        await self._timekeeper.check()
        if self._timekeeper.is_disputed:
            raise Unreachable("The API server's clock has changed, and must first keep to its new time")
        return [ClockCorrected(was=self.fleet.now)] if is_ahead(self.fleet, clock.now()) else []

    async def _may_write(self, log: Log) -> bool:
        if self._options.duties:
            if await self._lease.renew():
                return True
            self._say_once(f"Standing by: {self._lease.holder} holds the Lease")
            return False
        if (writer := await log.ask_writer()) is None:
            return log.client.is_connected
        self._say_once(f"Standing by: {writer.data.decode(errors='replace')} writes the log")
        return False

    def _opening(self, log: Log) -> RunStarted:
        return RunStarted(
            version=version("machinelog"),
            cluster=log.cluster,
            cluster_uid=log.uid,
            writer=self._identity,
            duties=self._allowed_duties(),
            settings=self._options.settings,
            seed=secrets.token_hex(8),
            has_gaps=bool(self.fleet.gaps),
        )

    def _allowed_duties(self) -> tuple[str, ...]:
        return tuple(duty for duty in self._options.duties if duty not in self._lease.conflicts)

    async def _write(self, loop: Loop, log: Log, stop: asyncio.Event) -> None:
        for conflict in self._lease.conflicts.values():
            logger.warning(f"{conflict}. It resumes when that Lease runs out.")
        if self.fleet.corrections and (correction := self.fleet.corrections[-1]).seq > self.fleet.run.seq:
            ahead = span(correction.was - correction.time)
            logger.warning(f"The log's time was {ahead} ahead, and is corrected")
        duties = ", ".join(self.fleet.run.duties)
        role = f"managing {duties}" if duties else "only watching"
        self._say_once(f"Writing the log of {log.cluster}; {role}")
        answer = partial(answer_as_writer, log, self._identity)
        subscription = await log.client.subscribe(log.subject("writer"), cb=answer)
        self.is_writing = True
        try:
            await run(loop, self._kube, self._options, self._lease, self._turn_ends(stop))
        finally:
            self.is_writing, self._waits_for = False, "the log to be read"
            with contextlib.suppress(*FAILURES):
                await subscription.unsubscribe()

    async def _turn_ends(self, stop: asyncio.Event) -> None:
        """On a signal, a lost Lease or a jump of the clock, or when a stock controller comes or goes."""
        while not stop.is_set() and self._timekeeper.jumps == self._jumps:
            await wait_at_most(RENEW_SECONDS, stop)
            if self._options.duties and not stop.is_set():
                # Without the API server nobody can take the Lease, and `check` holds back our writes.
                with contextlib.suppress(Unreachable, ApiError):
                    if not await self._lease.renew():
                        return
                if self._allowed_duties() != self.fleet.run.duties:
                    return

    def _say_once(self, line: str) -> None:
        if line != self._said:
            logger.info(line)
        self._said = line
