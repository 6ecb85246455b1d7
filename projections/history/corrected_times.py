"""The times that a history shows for a log whose clock was corrected.

When a record from the future was really written is not known, only that it was before the correction. So it
is shown just before that. Each round keeps a time of its own, and times never go back.
"""

from collections.abc import Iterable
from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts.model.records import EPOCH, ClockCorrected, Record, Restored
from statecharts.state.clock_correction import restored_at


def corrected_time(seq: int, time: datetime, corrections: Iterable[ClockCorrected]) -> datetime:
    for correction in corrections:
        if correction.seq > seq and correction.time != time:
            time = min(time, correction.time - timedelta(microseconds=correction.seq - seq))
    return time


class CorrectedTimes:
    def __init__(self, corrections: list[ClockCorrected]) -> None:
        """The list must hold all of the log's, in order, by the time of its first record."""
        self._corrections = corrections
        self._stored = self._shown = EPOCH  # the times of the present round

    def of(self, record: Record) -> Record:
        if not self._corrections:
            return record
        if record.time != self._stored:
            self._stored = record.time
            self._shown = corrected_time(record.seq, record.time, self._corrections)
        if self._shown == record.time:
            return record
        if isinstance(record, Restored):
            return restored_at(record, self._shown)
        return replace(record, time=self._shown)
