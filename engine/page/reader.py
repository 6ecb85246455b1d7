"""The process that follows the log while a page is open, so that the daemon's event loop need not.

It reads a `Job` from its input, writes one batch a line, and ends when its input is closed.
"""

import asyncio
import gc
import os
import sys
import time
from pathlib import Path

import msgspec
import structlog

from engine import clock
from engine.errors import Fenced, UserError
from engine.log import connection
from engine.log.opening import open_existing
from engine.log.times import corrections_in, keeping_clock_by_writer
from engine.page.feed import Job
from projections.history.corrected_times import CorrectedTimes
from projections.history.subjects import SubjectIndex
from projections.history.timeline import DIAGNOSIS_BUDGET, Batch, Timeline
from statecharts.model.records import ClockCorrected, Record
from statecharts.state.record_scrubbing import LogScrubber

MOST_HELD = 100_000  # records
REST = 20  # times as long as a piece of work took, before it is done again
BUSY_SECONDS = 1  # at least, between batches of steps: each wakes the daemon and redraws every page
QUIET_SECONDS = 5  # at least, between diagnoses of a log that has not grown


class Reader:
    def __init__(self) -> None:
        self._index, self._timeline = SubjectIndex(), Timeline()
        self._scrubbed = LogScrubber()
        self._held: list[Record] = []
        self._has_begun = self._has_problem = self._has_grown = False
        self._steps_due = self._diagnosis_due = self._quiet_due = 0.0

    def feed(self, records: list[Record]) -> None:
        if len(self._held) > MOST_HELD and records and records[0].time != self._held[-1].time:
            self._extend(DIAGNOSIS_BUDGET)
        for record in map(self._scrubbed, records):
            self._index.feed(record)
            self._held.append(record)

    def caught_up(self) -> None:
        now, fleet = time.monotonic(), self._timeline.fleet
        if now < self._steps_due:
            return
        if self._held:
            began = time.process_time()
            self._extend(0 if self._has_begun else DIAGNOSIS_BUDGET)
            self._steps_due = now + max(min(REST * (time.process_time() - began), 2), BUSY_SECONDS)
        if now >= (self._diagnosis_due if self._has_grown else self._quiet_due):
            began = time.process_time()
            self._timeline.diagnose(clock.now() if fleet.running else None)
            rest = REST * (time.process_time() - began)
            self._diagnosis_due, self._quiet_due = now + rest, now + max(QUIET_SECONDS, 4 * rest)
            self._has_grown = False
        batch = self._timeline.take()
        if not batch.is_empty or not self._has_begun or self._has_problem:
            _write(batch)
        self._has_begun, self._has_problem = True, False

    def warn(self, problem: str) -> None:
        self._has_problem = True
        _write(Batch(problem=problem))

    def _extend(self, budget: int) -> None:
        self._timeline.extend(self._held, self._index.choose(None), budget)
        self._held, self._has_grown = [], True


def _write(batch: Batch) -> None:
    sys.stdout.buffer.write(msgspec.json.encode(batch) + b"\n")
    sys.stdout.buffer.flush()


async def _follow(job: Job) -> None:
    asyncio.get_running_loop().add_reader(sys.stdin, os._exit, 0)
    reader = Reader()
    try:
        security = connection.Security(*(Path(path) if path else None for path in job.files))
        client = await connection.connect(job.url, security)
        log = await open_existing(client, connection.shown(job.url), job.cluster)
        async with keeping_clock_by_writer(log):
            corrections = await corrections_in(log)
            times = CorrectedTimes(corrections)
            reader.feed(list(map(times.of, await log.begin(skips=False))))
            async for records in log.follow(reader.caught_up, reader.warn):
                corrected = [record for record in records if isinstance(record, ClockCorrected)]
                if any(correction not in corrections for correction in corrected):
                    reader.warn("The log's time has been corrected; reading it again")
                    return
                reader.feed(list(map(times.of, records)))
    except (UserError, Fenced) as error:
        reader.warn(f"Cannot read the log: {error}")


if __name__ == "__main__":
    os.nice(10)
    gc.set_threshold(20_000, 20, 20)  # by default, a large fleet is walked again and again as it is built
    # The daemon has already warned of any damage to the log.
    structlog.configure(logger_factory=structlog.ReturnLoggerFactory())
    asyncio.run(_follow(msgspec.json.decode(sys.stdin.buffer.readline(), type=Job)))
