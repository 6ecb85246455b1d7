"""The page's reader shows no secret, whichever release wrote the log."""

import gzip
import io

import pytest

from engine.log.exports import read_export
from engine.page.reader import Reader
from tests.places import ROOT


@pytest.mark.parametrize("format", [2, 3])
def test_a_password_in_a_stored_provider_spec_reaches_no_batch(format, capsysbinary):
    stored = gzip.decompress((ROOT / f"tests/recorded/format-{format}/scale.jsonl.gz").read_bytes())
    head, tail = stored[: len(stored) // 4], stored[len(stored) // 4 :]
    tainted = head + tail.replace(b'"instanceType":"', b'"instanceType":"https://me:hunter2pass@proxy ')
    reader = Reader()
    reader.feed(list(read_export(io.BufferedReader(io.BytesIO(tainted)), "the log", print)))
    reader.caught_up()
    batches = capsysbinary.readouterr().out
    assert b"(hidden)@proxy" in batches and b"hunter2pass" not in batches
