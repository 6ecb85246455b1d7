"""The duty `pools`."""

from engine.demo.pool_move import pool_move
from engine.sandbox import manifests
from engine.sandbox.kube import NODES, POOLS
from engine.sandbox.waiting import until
from tests.e2e.driver import commands


def status(cluster):
    return cluster.kube.get(f"{POOLS}/worker").get("status", {})


def record(cluster, **fields):
    cluster.kube.patch(f"{POOLS}/worker/status", {"status": fields})


def writes(cluster):
    return [write for write in cluster.writes() if write["objectRef"]["resource"] != "leases"]


def test_the_pool_move_story(cluster):
    pool_move(cluster.stage)
    told = cluster.stage.console.file.getvalue()
    assert "NodeInSeveralPools  Node node-c" in told and "it leaves: 1 Node," in told
    assert cluster.daemon.findings() == []
    assert {write["objectRef"].get("subresource") for write in writes(cluster)} == {"status"}


def test_only_the_counts_are_written_and_a_rival_is_given_way(cluster):
    cluster.kube.create(POOLS, manifests.pool("worker"))
    cluster.kube.create(NODES, manifests.pool_node("a", "worker"))
    theirs = {"observedGeneration": 1, "conditions": [{"type": "RenderDegraded", "status": "False"}]}
    record(cluster, machineCount=1, updatedMachineCount=1, readyMachineCount=1, **theirs)
    cluster.daemon.start("--manage", "pools")
    for _ in range(3):
        record(cluster, machineCount=5)
        until(lambda: status(cluster)["machineCount"] == 1, "the count to be corrected")
    record(cluster, machineCount=5)
    (finding,) = cluster.until_findings("PoolCountStale")
    assert "Another controller keeps writing" in finding["evidence"][-1]
    assert len(writes(cluster)) == 3

    cluster.kube.create(NODES, manifests.pool_node("b", "worker"))
    until(lambda: status(cluster)["machineCount"] == 2, "a new count to be written all the same")
    assert status(cluster)["observedGeneration"] == 1 and len(status(cluster)["conditions"]) == 1
    for command in commands(finding["confirm"] + finding["fix"]):
        cluster.paste(command)
