"""Damaged input cannot show that all is well, so `diagnose` never exits with 0 on it."""

import gzip
import json

import pytest

from tests.commands import machinelog, save
from tests.manifests import as_list, healthy
from tests.world import World

BROKEN = "---\nkind: Node\nmetadata: [\n"


def status_of(*paths):
    done = machinelog("diagnose", "-o", "json", *(word for path in paths for word in ("-f", path)))
    assert bool(json.loads(done.stdout)["findings"]) == (done.returncode == 1)
    return done.returncode


def test_a_broken_dump(tmp_path):
    failed = healthy()
    failed[0]["status"]["phase"] = "Failed"
    texts = {
        "whole": as_list(healthy()),
        "broken": as_list(healthy()) + BROKEN,
        "failed": as_list(failed) + BROKEN,
    }
    for name, text in texts.items():
        (tmp_path / name).write_text(text)
    assert [status_of(tmp_path / name) for name in texts] == [0, 2, 1]
    assert status_of(tmp_path / "broken", tmp_path / "whole") == 2


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_an_export_that_is_cut_off(tmp_path, pack):
    world = World(())
    world.running("web-a", 1)
    world.running("web-b", 2)
    whole = pack(save(world, tmp_path / "export").read_bytes())
    (tmp_path / "whole").write_bytes(whole)
    (tmp_path / "cut").write_bytes(whole[:-5])
    assert (status_of(tmp_path / "whole"), status_of(tmp_path / "cut")) == (0, 2)
