"""Whatever is done to a log, a reader keeps every commit that can be read, and a writer goes on."""

import asyncio
import io
import json
from datetime import UTC, datetime
from unittest import mock

from hypothesis import given, settings
from hypothesis import strategies as st
from structlog.testing import capture_logs

from engine.errors import UserError
from engine.log.exports import read_export, writer
from engine.log.opening import open_for_cluster
from projections.findings.diagnosis import diagnosis
from projections.status.overview import overview
from statecharts.model.records import RecordsLost, RunStopped
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.places import RECORDED
from tests.recorded.record import records_in
from tests.simulation.jetstream import DirectClient, JetStream

RECORDS = records_in(RECORDED / "double-machine.jsonl.gz")
COMMITS = [RECORDS[at : at + 7] for at in range(0, len(RECORDS), 7)]
STREAM = "MACHINELOG_demo"
NUMBERS = st.integers(1, len(COMMITS))
ODD = [
    {"seq": 0},
    {"seq": 2**70},
    {"seq": 2},
    {"time": "9999-12-31T23:59:59Z"},
    {"time": "2020-01-01T00:00:00"},
]
FOREIGN = st.binary(max_size=20) | st.sampled_from(
    [b"hello", b"[" * 5000, b'{"format":99}', b'{"format":1,"part":3,"more":false,"records":[]}']
    + [
        json.dumps(
            {"format": 1, "part": 0, "more": False, "records": [{"type": "RunStopped", "seq": 2} | damage]}
        ).encode()
        for damage in ODD
        if damage != {"seq": 2}
    ]
)
DAMAGE = st.one_of(
    st.tuples(st.sampled_from(["delete", "purge", "repeat"]), NUMBERS, st.none()),
    st.tuples(st.sampled_from(["replace", "insert"]), NUMBERS, FOREIGN),
    st.tuples(st.just("cut"), NUMBERS, st.integers(0, 50)),
)
SEEDED = settings(derandomize=True, max_examples=150, database=None, deadline=None)


async def read_all(nats):
    log = await open_for_cluster(DirectClient(nats), "nats", "demo", "uid", False)
    return log, [*await log.begin(skips=False), *[record async for commit in log.read() for record in commit]]


async def written():
    nats = JetStream()
    log, _ = await read_all(nats)
    for commit in COMMITS:
        await log.append(commit)
    return nats, nats.streams[STREAM]


def use(records):
    fleet, file = Fleet(), io.BytesIO()
    write = writer(file)
    for record in records:
        apply(fleet, record)
        write(record)
    overview(fleet), diagnosis(fleet)
    if records:
        assert (
            list(read_export(io.BufferedReader(io.BytesIO(file.getvalue())), "it", lambda _: None)) == records
        )


@SEEDED
@given(st.lists(DAMAGE, min_size=1, max_size=4))
def test_all_that_is_whole_is_kept(damage):
    async def play():
        nats, stream = await written()
        slots = [[(data, commit)] for data, commit in zip(stream.messages.values(), COMMITS, strict=True)]
        for how, number, value in damage:
            data, own = stream.messages[number], slots[number - 1]
            if how == "purge":
                slots[:number] = [[(None, [])] for _ in range(number)]
            elif how in ("insert", "repeat"):
                own += [(value, [])] if how == "insert" else own[:1] * bool(own[0][1]) and [(data, [])]
            else:
                own[:] = [({"delete": None, "replace": value}[how] if how != "cut" else data[:value], [])]
        flat = [record for own in slots for record in own]
        stream.messages = {number: data for number, (data, _) in enumerate(flat, 1) if data is not None}
        stream.last = len(flat)

        log, records = await read_all(nats)
        assert [record for record in records if not isinstance(record, RecordsLost)] == [
            r for _, commit in flat for r in commit
        ]
        last = RunStopped(seq=records[-1].seq + 1 if records else 1, time=datetime(2030, 1, 1, tzinfo=UTC))
        nats.publish("machinelog.demo.log", b"hello")
        await log.append([last])
        assert (await read_all(nats))[1] == [*records, last]
        use([*records, last])

    with capture_logs(), mock.patch("engine.log.stream.FEW", float("inf")):
        asyncio.run(play())


@SEEDED
@given(st.lists(st.tuples(NUMBERS, st.integers(0, 10**6), st.integers(0, 7)), min_size=1, max_size=5))
def test_flipped_bits_stop_no_reader(flips):
    async def play():
        nats, stream = await written()
        for number, at, bit in flips:
            data = bytearray(stream.messages[number])
            data[at % len(data)] ^= 1 << bit
            stream.messages[number] = bytes(data)
        try:
            use((await read_all(nats))[1])
        except UserError as error:
            assert "Upgrade it" in str(error)  # the bit was in the format's number

    with capture_logs(), mock.patch("engine.log.stream.FEW", float("inf")):
        asyncio.run(play())
