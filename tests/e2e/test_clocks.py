"""The daemon and the commands on a host whose clock is 40 days fast, against the real API server."""

import json
from datetime import UTC, datetime, timedelta

from engine.sandbox.kube import SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import name_of

FAST_HOST = """
import os, time
true_time = time.time
time.time = lambda: true_time() + 40 * 86400
if "GOES_BY_THE_HOST" in os.environ:  # as earlier releases did
    from engine import clock
    clock.now = clock.host_now
"""


def test_a_fast_host_misleads_nobody_and_a_log_from_the_future_recovers(cluster):
    (cluster.folder / "sitecustomize.py").write_text(FAST_HOST)
    daemon, began = cluster.daemon, datetime.now(UTC) - timedelta(seconds=2)
    shared = {"PYTHONPATH": str(cluster.folder), "MACHINELOG_NATS": cluster.sandbox.nats_url}
    daemon.env |= shared
    misled = cluster.another_daemon(GOES_BY_THE_HOST="1", **shared)
    cluster.add_set("web", 1)
    misled.start("--manage", "all")
    cluster.manage()
    (old,) = cluster.until_running(1)

    def is_true(time):
        return began <= datetime.fromisoformat(time) <= datetime.now(UTC) + timedelta(seconds=3)

    def page_times():
        feed = json.loads(daemon.get("/timeline")[1])
        millis = [step[1] for batch in feed["batches"] for step in batch.get("steps", [])]
        return [datetime.fromtimestamp(milliseconds / 1000, UTC).isoformat() for milliseconds in millis]

    assert not is_true(until(page_times, "the standby's page")[0])
    misled.stop()
    cluster.until_said("ahead, and is corrected")
    until(lambda: (times := page_times()) and all(map(is_true, times)), "the page to be corrected")

    aging = {"machinelog.io/rollout": "auto", "machinelog.io/max-age": "30d"}
    cluster.kube.patch(f"{SETS}/web", {"metadata": {"annotations": aging}})
    assert "fast. Going by the API server's clock" in daemon.output()
    assert "s ago, record" in daemon.read("status")
    assert daemon.findings() == []
    assert "The log begins later" in daemon.command("status", "--at", "1h").stderr

    export = daemon.read("export")
    header, first, *_, last = map(json.loads, export.splitlines())
    assert not is_true(first["time"]) and is_true(last["time"])
    steps = [json.loads(line) for line in daemon.read("replay", "--since", "1h", "-o", "json").splitlines()]
    assert "Provisioning.Launching" in [step["to"] for step in steps]
    assert all(is_true(step["time"]) for step in steps)
    assert len(header["corrections"]) == 1 and daemon.command("replay", "--verify").returncode == 0

    admin = ("--kubeconfig", str(cluster.sandbox.control_plane.kubeconfig))
    listing = cluster.another_daemon(PYTHONPATH=str(cluster.folder))
    del listing.env["MACHINELOG_DATA_DIR"]
    assert "no Machine is due" in listing.read("rollout", "plan", *admin)
    assert list(map(name_of, cluster.machines())) == [name_of(old)]

    assert daemon.command("rollout", "start", "web", "--all", *admin).returncode == 0
    asked = cluster.machine_set("web")["metadata"]["annotations"]["machinelog.io/rollout-start"]
    assert is_true(asked.split()[0])
    cluster.until_gone(name_of(old))
