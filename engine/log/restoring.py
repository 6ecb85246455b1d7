"""Loads an export into a NATS that has no log of that cluster."""

import itertools
from collections.abc import Iterator

from nats.aio.client import Client

from engine.errors import UserError
from engine.log.exports import first_run
from engine.log.jetstream import naming_failures
from engine.log.opening import open_for_cluster
from engine.log.stream import Log
from statecharts.model.records import Record, Restored, RunStarted

BATCH = 500


async def restore(
    client: Client,
    address: str,
    records: Iterator[Record],
    cluster: str | None,
    alone: bool,
    replicas: int | None,
) -> tuple[str, int]:
    """Gives the log's name and its last seq. If the export proves damaged, nothing of it is kept."""
    ahead, records = itertools.tee(records)  # its first run may come after a gap
    opening = next((record for record in ahead if isinstance(record, RunStarted | Restored)), None)
    del ahead
    if opening is None or not (run := first_run(opening)).cluster_uid:
        raise UserError("That export is empty, or of a dump. Only the log of a daemon can be restored.")
    log = await open_for_cluster(client, address, cluster or run.cluster, run.cluster_uid, alone, replicas)
    with naming_failures(address):
        numbers = await log.stream.numbers()
        if numbers:
            advice = "Restore into an empty NATS or folder."
            raise UserError(f"{address} has a log of {log.cluster} already. {advice}")
        log.position = numbers.stop - 1 if numbers is not None else 0
        try:
            return log.cluster, await _fill(log, records)
        except BaseException:
            await log.stream.js.delete_stream(log.stream.name)
            raise


async def _fill(log: Log, records: Iterator[Record]) -> int:
    batch: list[Record] = []
    last = 0
    for record in records:
        if batch and (isinstance(record, Restored) or len(batch) == BATCH):
            await log.append(batch)
            batch = []
        if isinstance(record, Restored):
            await log.append([])  # a snapshot is tied to a message
            await log.snapshots.save(record, log.position, log.anchor)
        else:
            batch.append(record)
        last = record.seq
    if batch:
        await log.append(batch)
    return last
