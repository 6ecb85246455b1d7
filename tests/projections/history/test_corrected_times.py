"""The commands on the export of a log that was 40 days ahead for a while, and then corrected."""

import json
from datetime import datetime, timedelta

import pytest
from typer.testing import CliRunner

from engine import clock
from engine.cli.main import app
from engine.log.exports import writer
from statecharts.model.records import ClockCorrected
from tests.engine.effects.cluster import Cluster
from tests.engine.effects.with_daemon.test_clocks import records_of, true_time
from tests.engine.effects.with_daemon.test_future_logs import leave_log_in_the_future


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    """Its path, its correction, and a later time at which the set had grown from two Machines to three."""
    cluster, path, found = Cluster(), tmp_path_factory.mktemp("log") / "log.jsonl", []

    async def play():
        await leave_log_in_the_future(cluster)
        await cluster.start_daemon()
        await cluster.wait(60)
        cluster.scale("web", 3)
        await cluster.until_running(3)
        (correction,) = await records_of(cluster, ClockCorrected)
        found.extend([correction, true_time()])
        await cluster.wait(60)
        cluster.scale("web", 4)
        await cluster.until_running(4)
        with path.open("wb") as file:
            list(map(writer(file, [correction]), await cluster.records()))

    cluster.run_test(play)
    return path, *found


def run(log, *argv):
    done = CliRunner().invoke(app, [*map(str, argv), "-f", str(log[0])], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.stdout


def test_a_time_after_the_correction_is_found(log):
    status = json.loads(run(log, "status", "-o", "json", "--at", log[2].isoformat()))
    assert len(status["machines"]) == 3


def test_a_history_never_goes_back(log):
    steps = map(json.loads, run(log, "replay", "-o", "json").splitlines())
    times = [datetime.fromisoformat(step["time"]) for step in steps]
    assert times == sorted(times) and times[0] < log[1].time < times[-1]
    assert "ahead, and is corrected" in run(log, "replay")
    joins = json.loads(run(log, "stats", "-o", "json"))["joins"]
    assert joins["count"] and joins["max"] < 60


def test_export_and_verify_take_the_times_as_stored(log):
    assert run(log, "export") == log[0].read_text()
    assert "decides the same" in run(log, "replay", "--verify")


def test_a_state_from_the_future_says_so(log, monkeypatch):
    correction = log[1]
    monkeypatch.setattr(clock, "now", lambda: correction.was - timedelta(days=30))
    assert "(30d in the future, " in run(log, "status", "--at", correction.seq - 2)
    monkeypatch.setattr(clock, "now", lambda: correction.was + timedelta(days=1))
    assert "(1d ago, " in run(log, "status", "--at", correction.seq - 2)
