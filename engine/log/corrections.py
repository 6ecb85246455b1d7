"""Looks ahead in a log for the corrections of its clock, which bear on the records before them."""

from engine.log.stream import Log
from statecharts.model.records import ClockCorrected, Restored
from statecharts.state import snapshot


async def corrections_in(log: Log) -> list[ClockCorrected]:
    """The newest snapshot holds all before it, so only the records after that are read."""
    ahead = Log(log.client, log.address, log.cluster, log.uid)
    ahead.is_quiet = True  # damage is named when the log itself is read
    found: list[ClockCorrected] = []
    for record in await ahead.begin(skips=True):
        if isinstance(record, Restored):
            found = snapshot.read(record).corrections
    async for records in ahead.read():
        found += (record for record in records if isinstance(record, ClockCorrected))
    return found
