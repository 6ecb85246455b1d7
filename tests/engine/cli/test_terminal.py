"""The progress bar and `status --watch`, on a terminal and in a pipe."""

import io
import json
import sys
import tarfile

import pytest

from engine.cli import files, progress_bar, status
from engine.sandbox import manifests
from engine.sandbox.waiting import until
from tests.world import World


class Terminal(io.StringIO):
    def isatty(self):
        return True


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


@pytest.fixture
def world(monkeypatch):
    monkeypatch.setattr(status, "REDRAW_SECONDS", 0)
    world = World(())
    world.running("web-a", 1)
    return world


def test_a_pipe_gets_a_status_only_when_it_has_changed(world, capfd):
    watcher = status.Watcher(status.Status(None, with_nodes=False, as_json=True, is_live=True))
    watcher.show(world.fleet, "a log")
    world.machine("web-a", annotations={"note": "not in the status"})
    world.vpc("example.com")
    watcher.show(world.fleet, "a log")
    world.machine("web-b")
    watcher.show(world.fleet, "a log")
    assert [len(json.loads(line)["machines"]) for line in capfd.readouterr().out.splitlines()] == [1, 2]


def test_a_terminal_is_redrawn_with_what_fits(world, monkeypatch):
    monkeypatch.setattr(sys, "stdout", screen := Terminal())
    monkeypatch.setenv("COLUMNS", "300")
    monkeypatch.setenv("LINES", "12")
    watcher = status.Watcher(status.Status(None, with_nodes=False, as_json=False, is_live=True))
    watcher.show(world.fleet, "a log")
    for number in range(20):
        world.machine(f"web-b{number}")
    watcher.show(world.fleet, "a log")
    _, short, tall = screen.getvalue().split("\x1b[H\x1b[J")
    assert "web-a" in short and "more lines" not in short
    assert tall.count("\n") == 11 and "web-b0" in tall and tall.endswith(" more lines\n")
