"""Seeded damage to YAML, JSON, archives and exports. `SEEDS=5000` tries more."""

import gzip
import io
import json
import os
import random
import re
import tarfile
import zipfile

import pytest
import yaml

from engine.cli.diagnose import diagnose
from engine.cli.files import read_files
from engine.cli.replay import ReplayPrinter
from engine.cli.status import show_status
from engine.errors import UserError
from engine.log.exports import writer
from engine.sources.dumps import plain_yaml
from projections.findings.diagnosis import diagnosis
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.engine.sources.dumps.reading import read, saved
from tests.manifests import as_list, healthy
from tests.world import World

SEEDS = range(int(os.environ.get("SEEDS", 60)))
FILES = {
    "machines.yaml": as_list(healthy()[:2]),
    "a.yaml": as_list(healthy()[2:3]),
    "b.yaml": as_list(healthy()[3:]),
}
TIMES = [
    b"0001-01-01T00:00:00+14:00",
    b"9999-12-31T23:59:59-14:00",
    b"2025-02-17T10:00:00",
    b"0001-01-01T00:00:00Z",
]
WORDS = [
    b"null",
    b"[]",
    b"{}",
    b"[1]",
    b'{"a":1}',
    b"-1",
    b"1e999",
    b"9" * 30,
    b"true",
    b'""',
    b'"\\ud800"',
    b"*a",
    b"&a",
]


def damaged(data, rng):
    at, way = rng.randrange(len(data)), rng.randrange(6)
    if way == 0:
        return data[:at]
    if way == 1:
        return data[:at] + bytes([data[at] ^ 1 << rng.randrange(8)]) + data[at + 1 :]
    if way == 2:
        return data[:at] + data[at + rng.randrange(200) :]
    pattern, choices = (
        (rb"\d{4}-\d\d-\d\dT[\d:.]+Z", TIMES) if way == 3 else (rb'(?<=: )\S+|(?<=":)(?:"[^"]*"|\w+)', WORDS)
    )
    found = rng.choice(list(re.finditer(pattern, data)))
    return data[: found.start()] + rng.choice(choices) + data[found.end() :]


def exported():
    world, file = World(), io.BytesIO()
    world.running("a", 1)
    list(map(writer(file), world.records))
    return file.getvalue()


SAMPLES = {
    "yaml": lambda: as_list(healthy()).encode(),
    "json": lambda: json.dumps(yaml.safe_load(as_list(healthy())), separators=(",", ":")).encode(),
    "export": exported,
}


def show(path):
    fleet, printer = Fleet(), ReplayPrinter(None, as_json=False)
    read_files([str(path)], None, lambda record: apply(fleet, record) or printer.feed(record) or True)
    printer.flush("it")
    show_status(fleet, "it", is_live=False)
    for as_json in (False, True):
        diagnose(fleet, "it", None, as_json, is_live=False)


@pytest.mark.parametrize("sample", SAMPLES)
def test_damage_gives_an_answer_or_a_message(tmp_path, sample):
    data, refusals = SAMPLES[sample](), 0
    for seed in SEEDS:
        try:
            show(saved(tmp_path, damaged(data, random.Random(seed))))
        except UserError:
            refusals += 1
        except Exception as error:
            error.add_note(f"seed {seed}")
            raise
    assert 0 < refusals < len(SEEDS)


def value(rng, depth=0):
    if depth > 3 or rng.random() < 0.3:
        text = "".join(rng.choices("ab 01:-#'\"\n\\*&[{\u00e9", k=rng.randrange(8)))
        return rng.choice([text, text, text, rng.randrange(-99, 99), True, False, None, "true", "12", "null"])
    children = [value(rng, depth + 1) for _ in range(rng.randrange(4))]
    children += children[:1]  # which is written as an alias
    return children if rng.random() < 0.5 else {f"k{n}": child for n, child in enumerate(children)}


def test_we_read_what_pyyaml_wrote():
    for seed in SEEDS:
        rng = random.Random(seed)
        written = {"kind": value(rng)}
        text = yaml.safe_dump(written, default_flow_style=rng.choice([True, False, None]))
        assert list(plain_yaml.documents(text, plain_yaml.Allowance(), {})) == [written], seed


def as_tar(files=FILES):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w") as archive:
        for name, text in files.items():
            info = tarfile.TarInfo(name)
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    return packed.getvalue()


def as_zip():
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in FILES.items():
            archive.writestr(zipfile.ZipInfo(name), text, zipfile.ZIP_DEFLATED)
    return packed.getvalue()


def is_said_to_be_damaged(path, capsys):
    fleet = read(path)
    is_said = bool(re.search("is damaged or cut off|larger than the limit", capsys.readouterr().err))
    assert fleet.sources.can_trust_absence("Machine") == fleet.sources.can_trust_absence("Node") != is_said
    assert is_said or (len(fleet.machines), len(fleet.nodes), diagnosis(fleet).findings) == (2, 2, [])
    return is_said


def test_a_tar_that_is_damaged_in_a_header(tmp_path, capsys):
    data = as_tar()
    at = data.index(b"b.yaml")
    assert not is_said_to_be_damaged(saved(tmp_path, data), capsys)
    for rest in (b"", data[at : at + 100], b"c" + data[at + 1 :], bytes(512) + data[at + 512 :]):
        assert is_said_to_be_damaged(saved(tmp_path, data[:at] + rest), capsys)


def test_archives_that_follow_each_other_are_all_read(tmp_path, capsys):
    assert not is_said_to_be_damaged(saved(tmp_path, b"".join(as_tar({n: FILES[n]}) for n in FILES)), capsys)


@pytest.mark.parametrize("pack", [lambda: gzip.compress(as_tar(), mtime=0), as_zip], ids=["tar.gz", "zip"])
def test_a_flipped_bit_is_noticed_or_changes_nothing(tmp_path, capsys, pack):
    data, noticed = pack(), 0
    for seed in SEEDS:
        rng, flipped = random.Random(seed), bytearray(data)
        flipped[rng.randrange(4, len(data))] ^= 1 << rng.randrange(8)
        try:
            noticed += is_said_to_be_damaged(saved(tmp_path, bytes(flipped)), capsys)
        except UserError as error:
            assert "damaged" in str(error), seed
    assert noticed
