"""Reading a long log with no snapshot: rebuilding, beside `eventsourcing` on SQLite, and its history."""

import asyncio
import json
import re
import subprocess
import sys
import time
import uuid
from datetime import date, timedelta
from typing import NamedTuple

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
NAMES = re.compile(rb"\bweb\b")
DAYS = re.compile(rb"\d{4}-\d\d-\d\d(?=T\d\d:)")
MEASURED = (
    "import os,sys; _, _, use = os.wait4(os.spawnv(os.P_NOWAIT, sys.argv[1], sys.argv[1:]), 0); "
    "print(use.ru_utime + use.ru_stime, use.ru_maxrss)"
)


class Run(NamedTuple):
    output: str
    seconds: float
    cpu_seconds: float
    megabytes: float


class Subject(Aggregate):
    """Keeps the latest record of each type: far less than our fold does."""

    def __init__(self):
        self.latest = {}

    @event
    def note(self, record):
        self.latest[record["type"]] = record


def renewed(lines, cycle):
    """With new ids and names, and so many days later."""
    for day in sorted(set(DAYS.findall(lines)), reverse=True):
        later = date.fromisoformat(day.decode()) + timedelta(days=cycle)
        lines = lines.replace(day + b"T", f"{later}T".encode())
    return NAMES.sub(b"web%d" % cycle, IDS.sub(b"%04x" % cycle, lines))


def cycles(export, count):
    """A real 0 to 100 to 0, again and again with another set, in the commits that it was written in."""
    lines, seq = b"\n".join(export.encode().splitlines()[1:]), 0
    for cycle in range(10**6):
        records = msgspec.json.Decoder(r.Record).decode_lines(renewed(lines, cycle))
        commits, offset = [[]], seq
        for before, record in zip([records[0], *records], records, strict=False):
            if before.time != record.time or isinstance(before, r.Decision) != isinstance(record, r.Decision):
                commits.append([])
            moved = {"cause": record.cause and record.cause + offset}
            if isinstance(record, r.Voided):
                moved["request"] = record.request + offset
            commits[-1].append(msgspec.structs.replace(record, seq=record.seq + offset, **moved))
        yield commits
        if (seq := seq + len(records)) >= count:
            return


class Written(NamedTuple):
    flags: list[str]  # that name the log
    records: int
    messages: int
    machines: list[str]


async def write(url, export, count):
    client = await connection.connect(url)
    log, machines = await open_for_cluster(client, "nats", f"of-{count}", str(count), alone=False), []
    for commits in cycles(export, count):
        for commit in commits:
            await log.append(commit)
            machines += (
                record.name
                for record in commit
                if isinstance(record, r.Transitioned) and record.dest == "Deleted"
            )
    await client.close()
    assert len(set(machines)) == len(machines)
    return Written(["--nats", url, "--cluster", log.cluster], commit[-1].seq, log.position, machines)


def measured(*arguments):
    start = time.monotonic()
    text = subprocess.check_output([sys.executable, "-c", MEASURED, *MACHINELOG, *arguments], text=True)
    output, _, use = text.rstrip().rpartition("\n")
    cpu, memory = map(float, use.split())
    return Run(output, time.monotonic() - start, cpu, memory / 1024)


def commands(log):
    """They ask about the Machine that went last, so no command can stop early."""
    name = log.machines[-1]
    runs = {
        "status": measured("status", "-o", "json", *log.flags),
        "why": measured("why", name, "-o", "json", *log.flags),
        "stats": measured("stats", "-o", "json", *log.flags),
        "replay NAME": measured("replay", name, *log.flags),
    }
    status, why, stats = (json.loads(runs[command].output) for command in ("status", "why", "stats"))
    assert status["seq"] == log.records
    assert (why["name"], why["created"][0]["code"], why["removed"][0]["code"]) == (
        name,
        "ScaledUp",
        "ScaledDown",
    )
    assert stats["joins"]["count"] == len(log.machines)
    story = runs["replay NAME"].output
    assert all(story.count(words) == 1 for words in ("saw Machine created", " registered", " Deleted "))
    return runs


def theirs(export, folder):
    """Its rate on a tenth of the records, since writing them all would take minutes."""
    env = {"PERSISTENCE_MODULE": "eventsourcing.sqlite", "SQLITE_DBNAME": str(folder / f"{uuid.uuid4()}.db")}
    app, ids, total = Application(env), [], 0
    for commits in cycles(export, RECORDS // 10):
        subjects = {}
        for record in (record for commit in commits for record in commit):
            subjects[record.entity] = subjects.get(record.entity) or Subject()
            subjects[record.entity].note(json.loads(msgspec.json.encode(record)))
            total += 1
        app.save(*subjects.values())
        ids += [subject.id for subject in subjects.values()]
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
        short, long = [await write(rig.sandbox.nats_url, export, size) for size in (RECORDS // 10, RECORDS)]
        tenth, whole = [await asyncio.to_thread(commands, log) for log in (short, long)]
        status = whole.pop("status")
        rate, peer = long.records / status.seconds, theirs(export, rig.sandbox.folder)
        report(
            f"`status` from {long.records:,} records, {long.records / long.messages:.0f} a message",
            f"{status.seconds:.1f} s: {rate:,.0f} a second, {rate / peer:.1f} times",
            f"`eventsourcing`: {peer:,.0f} a second",
        )
        report(
            "Its peak memory",
            f"{status.megabytes:.0f} MB",
            f"a tenth of the records: {tenth['status'].megabytes:.0f} MB",
        )
        report("Decoding those records, and nothing else", f"{decoding_alone(export) / peer:.1f} times", "")
        for name, run in whole.items():
            report(
                f"`{name}` on that log",
                f"{run.seconds:.1f} s: {run.seconds / status.seconds:.2f} times, "
                f"and {run.cpu_seconds / status.cpu_seconds:.2f} times the CPU time",
                f"`status`: {status.seconds:.1f} s",
            )
            report(
                "Its peak memory",
                f"{run.megabytes:.0f} MB",
                f"a tenth of the records: {tenth[name].megabytes:.0f} MB",
            )
