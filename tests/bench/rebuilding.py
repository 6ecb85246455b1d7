"""Rebuilding from a long log with no snapshot, beside the `eventsourcing` library on SQLite."""

import asyncio
import json
import re
import subprocess
import sys
import time
import uuid
from datetime import timedelta

import msgspec
from eventsourcing.application import Application
from eventsourcing.domain import Aggregate, event

from engine.log import connection
from engine.log.opening import open_for_cluster
from engine.sandbox.daemon import MACHINELOG
from statecharts.model import records as r
from tests.bench.rig import report, rigged
from tests.bench.scaling import up_and_down

RECORDS = 1_000_000
IDS = re.compile(rb"(?<=[0-9a-f]{8}-)[0-9a-f]{4}(?=-[0-9a-f]{4}-)|(?<=i-0000)0000")
MEASURED = (
    "import os,sys; _, _, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    "print(use.ru_maxrss)"
)


class Subject(Aggregate):
    """Keeps the latest record of each type: far less than our fold does."""

    def __init__(self):
        self.latest = {}

    @event
    def note(self, record):
        self.latest[record["type"]] = record


def cycles(export, count):
    """A real 0 to 100 to 0, again and again under new ids, in the commits that it was written in."""
    lines, seq = b"\n".join(export.encode().splitlines()[1:]), 0
    for cycle in range(10**6):
        records = msgspec.json.Decoder(r.Record).decode_lines(IDS.sub(b"%04x" % cycle, lines))
        commits, offset = [[]], seq
        for before, each in zip([records[0], *records], records, strict=False):
            if before.time != each.time or isinstance(before, r.Decision) != isinstance(each, r.Decision):
                commits.append([])
            moved = {
                "cause": each.cause and each.cause + offset,
                "time": each.time + timedelta(minutes=cycle),
            }
            commits[-1].append(msgspec.structs.replace(each, seq=each.seq + offset, **moved))
        yield commits
        if (seq := seq + len(records)) >= count:
            return


async def ours(rig, export, count):
    client = await connection.connect(rig.sandbox.nats_url)
    log, total = await open_for_cluster(client, "nats", f"of-{count}", str(count), alone=False), 0
    for commits in cycles(export, count):
        for commit in commits:
            await log.append(commit)
            total += len(commit)
    await client.close()
    argv = [*MACHINELOG, "status", "-o", "json", "--nats", rig.sandbox.nats_url, "--cluster", f"of-{count}"]
    start = time.monotonic()
    *status, memory = subprocess.check_output([sys.executable, "-c", MEASURED, *argv], text=True).splitlines()
    assert json.loads("".join(status))["seq"] == total
    return total, time.monotonic() - start, int(memory) / 1024, total / log.position


def theirs(export, folder):
    env = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / f"{uuid.uuid4()}.db")}
    app, ids, total = Application(env), [], 0
    for commits in cycles(export, RECORDS):
        subjects = {}
        for record in (each for commit in commits for each in commit):
            subjects[record.entity] = subjects.get(record.entity) or Subject()
            subjects[record.entity].note(json.loads(msgspec.json.encode(record)))
            total += 1
        app.save(*subjects.values())
        ids += [each.id for each in subjects.values()]
    start = time.monotonic()
    assert sum(app.repository.get(id).version - 1 for id in ids) == total
    return total / (time.monotonic() - start)


def decoding_alone(export):
    data = b"\n".join(export.encode().splitlines()[1:])
    decoder, start = msgspec.json.Decoder(r.Record), time.monotonic()
    return sum(len(decoder.decode_lines(data)) for _ in range(30)) / (time.monotonic() - start)


async def rebuild():
    async with rigged() as rig:
        export = await asyncio.to_thread((await up_and_down(rig, "web", "machines"))["daemon"].read, "export")
        _, _, little, _ = await ours(rig, export, RECORDS // 10)
        total, seconds, memory, batch = await ours(rig, export, RECORDS)
        rate, peer = total / seconds, theirs(export, rig.sandbox.folder)
        figure = f"{seconds:.1f} s: {rate:,.0f} a second, {rate / peer:.1f} times"
        report(
            f"`status` from {total:,} records, {batch:.0f} a message",
            figure,
            f"`eventsourcing`: {peer:,.0f} a second",
        )
        report("Its peak memory", f"{memory:.0f} MB", f"a tenth of the records: {little:.0f} MB")
        report("Decoding those records, and nothing else", f"{decoding_alone(export) / peer:.1f} times", "")
