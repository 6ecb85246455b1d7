import json
import sys
import tarfile

import pytest

from engine.cli import files, progress_bar
from engine.sandbox import manifests
from engine.sandbox.waiting import until
from tests.engine.cli.screen import Terminal


@pytest.mark.parametrize("form", ["folder", "archive"])
def test_a_slow_dump_gets_a_bar_that_fills_and_a_quick_one_gets_none(tmp_path, monkeypatch, form):
    path = tmp_path / "[bold]dump"
    path.mkdir()
    for name in "abcd":
        node = {"apiVersion": "v1", "kind": "Node"} | manifests.pool_node(name, "worker")
        (path / f"{name}.json").write_text(json.dumps(node).ljust(2**20))
    if form == "archive":
        with tarfile.open(tmp_path / "[bold]dump.tar", "w") as archive:
            archive.add(path, "dump")
        path = tmp_path / "[bold]dump.tar"
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", screen := Terminal())
    monkeypatch.setattr(progress_bar, "BAR_AFTER", 60)
    files.read_files([path.name], None, lambda _: True)
    assert screen.getvalue() == ""

    consider = files.Collector._consider

    def slowly(collector, member):
        if member.path.endswith("c.json"):
            until(lambda: any(f"{share}%" in screen.getvalue() for share in (50, 51, 52)), "half a bar")
        consider(collector, member)

    monkeypatch.setattr(files.Collector, "_consider", slowly)
    monkeypatch.setattr(progress_bar, "BAR_AFTER", 0)
    files.read_files([path.name], None, lambda _: True)
    assert f"Reading {path.name}: 2 files, 2 MiB" in screen.getvalue()
    assert screen.getvalue().endswith("\x1b[2K")
