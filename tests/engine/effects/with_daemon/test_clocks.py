"""The daemon goes by the cluster's clock."""

import time
from datetime import UTC, datetime, timedelta
from unittest import mock

import pytest

from engine import clock
from engine.sandbox.kube import MACHINES, SETS
from statecharts.model.records import ClockCorrected, RunStarted
from tests.sandbox.objects import LEASES
from tests.simulation.checks import name_of
from tests.simulation.clocks import DAY, HOUR
from tests.simulation.process import Process


def true_time():
    return datetime.fromtimestamp(time.time(), UTC)


def machine_names(cluster):
    return [name_of(machine) for machine in cluster.api.all(MACHINES)]


def annotate(cluster, **values):
    annotations = {f"machinelog.io/{key.replace('_', '-')}": value for key, value in values.items()}
    cluster.api.patch(SETS, "web", {"metadata": {"annotations": annotations}})


async def records_of(cluster, kind):
    return [record for record in await cluster.records() if isinstance(record, kind)]


async def log_error(cluster):
    """In seconds, of a round that is written now."""
    seq = cluster.fleet.seq
    cluster.edit("web", SETS, minReadySeconds=seq % 2 + 1)
    await cluster.wait(0.3)
    cluster.edit("web", SETS, minReadySeconds=0)
    await cluster.wait(0.3)
    assert cluster.fleet.seq > seq
    return (cluster.fleet.now - true_time()).total_seconds()


async def start_with_aging_set(cluster):
    cluster.add_set("web", 1)
    annotate(cluster, rollout="auto", max_age="30d")
    await cluster.start_daemon()
    return list(await cluster.until_running(1))


def start_on_host(cluster, error, identity="first"):
    process = Process(cluster, identity)
    process.host_clock.error = error
    cluster.processes.append(process)
    return process


@pytest.mark.parametrize("goes_by_the_host", [False, True])
async def test_a_host_that_is_fast_for_five_seconds_replaces_nothing(cluster, monkeypatch, goes_by_the_host):
    if goes_by_the_host:
        monkeypatch.setattr(clock, "now", clock.host_now)
    before = await start_with_aging_set(cluster)
    cluster.processes[0].host_clock.error = 40 * DAY
    error = await log_error(cluster)
    await cluster.wait(5)
    cluster.processes[0].host_clock.error = 0
    await cluster.wait(120)
    assert (abs(error) < 1, machine_names(cluster) == before) == (not goes_by_the_host,) * 2
    if goes_by_the_host:
        cluster.kill_daemon()


@pytest.mark.parametrize("error", [3 * HOUR, -3 * HOUR])
async def test_a_window_opens_by_the_clusters_clock(cluster, error):
    cluster.add_set("web", 1)
    start_on_host(cluster, error)
    before = list(await cluster.until_running(1))
    on_host = true_time() + timedelta(seconds=error - 60)
    annotate(
        cluster, window=f"{on_host.minute} {on_host.hour} * * * 1h", rollout_start=f"{clock.stamp()} all"
    )
    await cluster.wait(120)
    assert machine_names(cluster) == before
    renewed = datetime.fromisoformat(cluster.api.get(LEASES, "machinelog-leader")["spec"]["renewTime"])
    assert timedelta() <= true_time() - renewed < timedelta(seconds=4)

    opens = (true_time() + timedelta(minutes=5)).replace(second=0, microsecond=0)
    annotate(cluster, window=f"{opens.minute} {opens.hour} * * * 1h", rollout_start=f"{clock.stamp()} all")
    await cluster.wait((opens - true_time()).total_seconds() - 0.5)
    assert machine_names(cluster) == before
    await cluster.wait(2)
    assert len(machine_names(cluster)) == 2


async def test_one_api_server_of_three_with_a_wild_clock_leaves_no_trace(cluster):
    """The daemon shares that server's host, and so its error."""
    cluster.clocks.wild_dates = [0, 0, 40 * DAY] * 1000
    cluster.add_set("web", 1)
    annotate(cluster, rollout="auto", max_age="30d")
    start_on_host(cluster, 40 * DAY)
    before = list(await cluster.until_running(1))
    await cluster.wait(600)
    assert abs(await log_error(cluster)) < 1.5
    assert machine_names(cluster) == before
    assert len(await records_of(cluster, RunStarted)) == 1


@pytest.mark.parametrize("wild_dates", [[40 * DAY] * 6, [7974 * 365 * DAY] * 9])
async def test_a_daemon_is_not_misled_by_most_of_its_first_readings(cluster, wild_dates):
    cluster.clocks.wild_dates = list(wild_dates)
    await start_with_aging_set(cluster)
    assert not cluster.clocks.wild_dates and abs(await log_error(cluster)) < 1


async def test_nothing_is_written_before_the_api_server_has_told_the_time(cluster):
    cluster.duties = ()
    cluster.add_set("web", 0)
    cluster.away.add("api")
    with mock.patch("engine.log.stream.Log.ask_writer", mock.AsyncMock(return_value=None)):
        start_on_host(cluster, 40 * DAY)
        await cluster.wait(30)
        assert cluster.messages == []
        cluster.away.clear()
        await cluster.wait(5)
    assert abs(await log_error(cluster)) < 1.5


async def test_a_standby_on_a_wrong_host_takes_over_at_the_right_time(cluster):
    before = await start_with_aging_set(cluster)
    standby = start_on_host(cluster, 40 * DAY, "second")
    await cluster.wait(5)
    cluster.processes.pop(0).kill()
    await cluster.until(lambda: standby.leader.is_writing, "the standby to lead")
    await cluster.wait(60)
    assert abs(await log_error(cluster)) < 1.5
    assert machine_names(cluster) == before


async def test_after_a_suspend_nothing_is_decided_until_the_clock_has_caught_up(cluster):
    """In a suspend, every clock but the monotonic one moves on."""
    before = await start_with_aging_set(cluster)
    opened = true_time() - timedelta(minutes=1)
    annotate(cluster, window=f"{opened.minute} {opened.hour} * * * 1h")
    await cluster.wait(5)
    cluster.clocks.cluster.error = cluster.processes[0].host_clock.error = 3 * HOUR
    annotate(cluster, rollout_start=f"{opened + timedelta(seconds=65):%FT%TZ} all")
    await cluster.wait(30)
    assert abs(await log_error(cluster)) < 1
    assert machine_names(cluster) == before
    annotate(cluster, window=None)
    await cluster.until(lambda: machine_names(cluster) != before, "a replacement")


async def test_the_log_follows_the_clusters_clock_into_the_future_and_back(cluster):
    cluster.add_set("web", 1)
    await cluster.start_daemon()
    await cluster.until_running(1)
    cluster.clocks.cluster.error = 40 * DAY
    await cluster.wait(80)
    assert abs(await log_error(cluster)) < 1.5

    cluster.clocks.cluster.error = 0
    await cluster.wait(30)
    assert abs(await log_error(cluster)) < 1.5
    assert len(await records_of(cluster, ClockCorrected)) == 1
    cluster.clocks.wrong_time = ""  # the run in the future ends at its own time


async def test_a_cluster_whose_clock_is_wrong_for_a_moment_leaves_no_trace(cluster):
    before = await start_with_aging_set(cluster)
    cluster.clocks.wild_dates = [40 * DAY] * 10_000
    await cluster.wait(30)
    cluster.edit("web", SETS, minReadySeconds=1)
    await cluster.wait(10)
    cluster.clocks.wild_dates = []
    await cluster.wait(120)
    assert abs(await log_error(cluster)) < 1
    assert machine_names(cluster) == before
