"""Takes snapshots, and drops what is older than --retain, as far as a verified snapshot covers it.

`follow` takes a snapshot between two rounds. `keep` stores it in the background, cuts the log at an old
snapshot that it has just read back, and thins out the snapshots in between.
"""

import asyncio
from datetime import datetime, timedelta

import structlog

from engine import clock, metrics
from engine.errors import Unreachable
from engine.log.jetstream import naming_failures
from engine.log.snapshots import Manifest
from engine.log.stream import Log
from engine.waiting import wait_at_most
from projections.history.corrected_times import corrected_time
from statecharts.model.records import ClockCorrected, LogDamaged, Restored
from statecharts.reconcile.round import Round
from statecharts.state import snapshot

PER_RETENTION = 10  # snapshots, so that the log outgrows --retain by a tenth at most
NEWEST_KEPT = 3

logger = structlog.get_logger()


class Compactor:
    def __init__(self, log: Log, every: int, retain: float, corrections: list[ClockCorrected]) -> None:
        self._corrections = corrections
        self._log, self._every, self._retain = log, every, timedelta(seconds=retain)
        self._last: tuple[int, datetime] | None = None  # unknown until the store has been read
        self._taken: tuple[Restored, int, str] | None = None
        self._due = asyncio.Event()
        self._covers_gaps = False
        self._is_damaged = False

    def follow(self, round: Round) -> None:
        """Only here, between rounds, is the fleet exactly what the log holds."""
        fleet = round.fleet
        self._is_damaged |= any(isinstance(fact, LogDamaged) for fact in round.facts)
        if self._last is None or self._taken or not fleet.can_decide:
            return
        seq, time = self._last
        is_urgent = self._is_damaged or (fleet.gaps and not self._covers_gaps)
        if is_urgent or fleet.seq - seq >= self._every or fleet.now - time >= self._retain / PER_RETENTION:
            self._is_damaged, self._covers_gaps = False, True
            self._taken = snapshot.take(fleet), self._log.position, self._log.anchor
            self._last = fleet.seq, fleet.now
            self._due.set()

    async def keep(self, seq: int) -> None:
        """`seq` is where this run began."""
        while True:
            try:
                with naming_failures(self._log.address):
                    if self._taken:
                        stored = await self._log.snapshots.save(*self._taken)
                        self._taken = None
                        logger.info(f"Stored a snapshot of record {stored.seq}")
                    manifests = await self._drop_old(await self._log.snapshots.manifests())
                earlier = [(kept.seq, self._time_of(kept)) for kept in manifests if kept.seq <= seq]
                self._last = self._last or max(earlier, default=(0, clock.now()))
                metrics.SNAPSHOT_SEQ.set(manifests[0].seq if manifests else 0)
                pause = min(self._retain.total_seconds() / PER_RETENTION, 3600)
            except Unreachable as error:
                logger.warning(f"No snapshot was stored: {error}")
                pause = 5
            await wait_at_most(max(pause, 1), self._due)
            self._due.clear()

    async def _drop_old(self, manifests: list[Manifest]) -> list[Manifest]:
        """The newest snapshot is never the only way back: an older one, and the log since, stay too."""
        # What is dropped is gone for good, so it must be old by the host's clock too.
        snapshots, cutoff = self._log.snapshots, min(clock.now(), clock.host_now()) - self._retain
        first = (await self._log.stream.numbers() or range(0)).start
        for index, base in enumerate(manifests):
            is_old = self._time_of(base) <= cutoff
            if index > 0 and is_old and (base.position == first or await snapshots.load(base)):
                if base.position > first:
                    await self._log.stream.drop_before(base.position)
                    await snapshots.stream.drop_before(base.chunks[0])
                manifests = manifests[: index + 1]
                break
        kept = manifests[-1:]
        for manifest in reversed(manifests[NEWEST_KEPT:-1]):
            if self._time_of(manifest) - self._time_of(kept[-1]) < self._retain / PER_RETENTION:
                await snapshots.remove(manifest)
            else:
                kept.append(manifest)
        return manifests

    def _time_of(self, manifest: Manifest) -> datetime:
        return corrected_time(manifest.seq, manifest.time, self._corrections)
