"""Snapshots, retention and restore."""

import json
import re
import shutil

import pytest

from engine.sandbox import manifests
from engine.sandbox.kube import POOLS, SETS
from engine.sandbox.waiting import until

SNAPSHOTS = "MACHINELOG-snapshots-demo"


@pytest.fixture
def cluster(cluster):
    cluster.daemon.env["MACHINELOG_NATS"] = cluster.sandbox.nats_url
    cluster.add_set("web", 3)
    return cluster


def said(cluster, words):
    return [int(seq) for seq in re.findall(rf"{words} snapshot of record (\d+)", cluster.daemon.output())]


def launches_and_ends(cluster):
    return cluster.ec2.count("RunInstances"), cluster.ec2.count("TerminateInstances")


def test_a_restart_begins_at_the_newest_snapshot_that_is_whole(cluster):
    cluster.manage("--snapshot-every", "40")
    cluster.until_ready(3)
    cluster.daemon.stop()
    *_, older, newest = said(cluster, "Stored a")
    before = cluster.daemon.status()
    assert before == json.loads(
        cluster.daemon.command("status", "-o", "json", "-f", "-", input=cluster.daemon.read("export")).stdout
    )
    cluster.manage()
    cluster.daemon.stop()

    async def damage(client):
        js = client.jetstream()
        manifest = json.loads((await js.get_last_msg(SNAPSHOTS, "machinelog.demo.snapshots")).data)
        await js.delete_msg(SNAPSHOTS, manifest["chunks"][0])

    cluster.with_nats(damage)
    cluster.manage()
    assert said(cluster, "Starting from the") == [newest, older] and said(cluster, "Passing over the") == [
        newest
    ]
    assert cluster.daemon.status()["machines"] == before["machines"] and launches_and_ends(cluster) == (3, 0)


def test_a_snapshot_of_a_tail_that_was_lost_is_passed_over(cluster):
    store = cluster.sandbox.folder / "nats/jetstream/$G/streams/MACHINELOG_demo"
    cluster.daemon.start()
    cluster.daemon.stop()
    cluster.sandbox.stop_nats()
    shutil.copytree(store, cluster.folder / "early")
    cluster.sandbox.start_nats()
    cluster.manage("--snapshot-every", "40")
    cluster.until_ready(3)
    cluster.daemon.stop()
    cluster.sandbox.stop_nats()
    shutil.rmtree(store)
    shutil.copytree(cluster.folder / "early", store)
    cluster.sandbox.start_nats()

    for _ in range(2):  # with the tail gone, and then with it written over
        cluster.manage()
        cluster.until_ready(3)
        cluster.daemon.stop()
    assert said(cluster, "Passing over the") and said(cluster, "Starting from the") == []
    assert launches_and_ends(cluster) == (3, 0)


def test_an_idle_writer_notices_that_its_log_is_lost(cluster):
    cluster.kube.delete(f"{SETS}/web")
    cluster.kube.create(POOLS, manifests.pool("worker"))
    cluster.daemon.start()
    until(lambda: cluster.daemon.status()["pools"], "the pool")
    from_ec2 = {"Instance", "ScheduledEvent"}  # these sources report last
    until(lambda: from_ec2 <= {record.get("kind") for record in cluster.records()}, "it to be idle")
    cluster.with_nats(lambda client: client.jetstream().delete_stream("MACHINELOG_demo"))
    until(lambda: "worker" in cluster.daemon.command("status").stdout, "a new log")
    assert "NATS has lost the end of the log" in cluster.daemon.output()


def test_retention_bounds_the_log_and_its_export_restores_elsewhere(cluster):
    cluster.manage("--snapshot-every", "30", "--retain", "3s")
    cluster.until_ready(3)
    until(
        lambda: (first := cluster.records()[0])["type"] == "Restored" and first["state"]["machines"], "a drop"
    )
    cluster.daemon.stop()
    export, before = cluster.folder / "export.jsonl", cluster.daemon.status()
    export.write_text(cluster.daemon.read("export"))
    assert "a snapshot replaces them" in cluster.daemon.read(
        "replay", before["machines"][0]["name"], "-f", str(export)
    )
    assert "The log begins later" in cluster.daemon.command("status", "--at", "1").stderr
    assert "has a log of demo already" in cluster.daemon.command("restore", str(export)).stderr

    cluster.restart_nats()
    damaged = cluster.daemon.command("restore", "-", input=export.read_text() + "{oops\n")
    assert (
        "is damaged in line" in damaged.stderr
        and "There is no log" in cluster.daemon.command("status").stderr
    )
    assert f"up to record {before['seq']}" in cluster.daemon.read("restore", str(export))
    assert cluster.daemon.status() == before and cluster.daemon.read("export") == export.read_text()
    cluster.manage()
    cluster.scale("web", 4)
    cluster.until_ready(4)
    assert launches_and_ends(cluster) == (4, 0)
