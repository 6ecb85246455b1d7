import gzip
import io
import re

import pytest

from engine.errors import UserError
from engine.log.exports import read_export, writer
from engine.sources.dumps.opening import decompressed
from tests.world import World


@pytest.fixture(scope="module")
def exported():
    world, file = World(), io.BytesIO()
    world.running("a", 1, nodeLabels={"note": "caf\u00e9 \u2028", "at": "2025-02-17T10:00:00"})
    write = writer(file)
    for record in world.records:
        write(record)
    return world.records, file.getvalue()


def read(data):
    warnings = []
    return list(read_export(decompressed(io.BytesIO(data)).buffered(), "log", warnings.append)), warnings


@pytest.mark.parametrize(
    "save",
    [
        bytes,
        gzip.compress,
        lambda data: b"\xef\xbb\xbf" + data.replace(b"\n", b"\r\n"),
        lambda data: data.decode().replace("\n", "\r\n").encode("utf-16"),
        lambda data: data + b"\n\n",
        lambda data: data.rstrip(),
    ],
    ids=["plain", "gzip", "bom-crlf", "powershell", "blank-lines", "no-last-newline"],
)
def test_it_reads_as_people_save_it(exported, save):
    records, data = exported
    assert read(save(data)) == (records, [])


def test_a_cut_off_log_is_read_up_to_the_cut(exported):
    records, data = exported
    assert read(data[:-9]) == (
        records[:-1],
        [f"log is cut off in line {len(records) + 1}; reading up to there"],
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda lines: lines[1:], "does not begin with the header"),
        (lambda lines: [*lines[:4], b"{oops\n", *lines[5:]], "damaged in line 5"),
        (lambda lines: [*lines[:4], b"\n" * 10_001, *lines[4:]], "after line 4: over 10,000 lines are blank"),
        (
            lambda lines: [re.sub(rb'("created":"[^"]*)Z', rb"\1", line) for line in lines],
            "a time has no zone",
        ),
        (lambda lines: lines[:4] + lines[5:], "line 5: record 5 follows 3"),
        (lambda lines: [b'{"machinelog":"log","format":99}\n', *lines[1:]], "has format 99"),
    ],
)
def test_damage_is_named(exported, spoil, words):
    with pytest.raises(UserError, match=words):
        read(b"".join(spoil(exported[1].splitlines(keepends=True))))


def test_a_line_beyond_the_limit_is_refused(exported, monkeypatch):
    records, data = exported
    longest = max(map(len, data.splitlines(keepends=True)))
    monkeypatch.setattr("engine.log.exports.LONGEST_LINE", longest)
    assert read(data) == (records, [])
    monkeypatch.setattr("engine.log.exports.LONGEST_LINE", longest - 1)
    with pytest.raises(UserError, match="it is longer than"):
        read(data)
