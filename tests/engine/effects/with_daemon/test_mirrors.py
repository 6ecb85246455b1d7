"""A mirror follows its authoritative object, and takes nothing with it that should stay when it goes."""

import asyncio

import pytest

from engine.sandbox.kube import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, SETS
from tests.simulation.checks import is_deleted


async def test_mirrors_that_go_with_their_cluster_take_nothing_with_them(cluster):
    cluster.add_machine("lone")
    cluster.add_set("web", 1)
    cluster.install_capi_cluster()
    await cluster.start_daemon()
    names = await cluster.until_running(2)
    for name in names:
        await cluster.until_synchronized(name, "MachineAPI")
    cluster.delete("demo", CAPI_CLUSTERS)
    await cluster.until(
        lambda: not any(map(cluster.names, (CAPI_SETS, CAPI_MACHINES, AWS_MACHINES))), "the mirrors to go"
    )
    await cluster.until_calls("describe_instances", 2)
    assert await cluster.until_running(2) == names and not is_deleted(cluster.api.get(SETS, "web"))
    assert cluster.ec2.writes() == ["run_instances"] * 2


@pytest.mark.parametrize("machine_api", ["ClusterAPI", "MachineAPI"])
async def test_deleting_a_mirror_set_leaves_the_instances_alone(cluster, machine_api):
    name = await cluster.set_up_mirrored_set()
    await cluster.start_daemon()
    cluster.edit("web", SETS, authoritativeAPI="ClusterAPI")
    await cluster.until_synchronized("web", "ClusterAPI", SETS)
    cluster.edit(name, authoritativeAPI=machine_api)
    await cluster.until_synchronized(name, machine_api)
    cluster.delete("web", SETS)
    await cluster.until_gone(name)
    await cluster.until_calls("describe_instances", 2)
    assert await cluster.until_running(1, CAPI_MACHINES) == [name]
    left = cluster.api.get(CAPI_MACHINES, name)["metadata"]
    assert left["finalizers"] == ["machine.cluster.x-k8s.io"]
    assert "cluster.x-k8s.io/paused" not in left.get("annotations", {})
    assert cluster.ec2.writes() == ["run_instances"]


async def test_a_strangers_finalizer_stays(cluster):
    name = await cluster.set_up_mirrored_set()
    ours = cluster.api.get(CAPI_MACHINES, name)["metadata"]["finalizers"]
    cluster.edit_metadata(name, CAPI_MACHINES, finalizers=[*ours, "example.com/keep"])
    await cluster.start_daemon()
    cluster.scale("web", 0)
    await cluster.until_gone(name)
    assert cluster.api.get(CAPI_MACHINES, name)["metadata"]["finalizers"] == ["example.com/keep"]
    assert cluster.ec2.living() == []


@pytest.mark.parametrize(
    "api, source, mirror", [("ClusterAPI", CAPI_SETS, SETS), ("MachineAPI", SETS, CAPI_SETS)]
)
@pytest.mark.parametrize("is_watch_lost", [False, True])
async def test_a_mirror_that_is_changed_back_is_mirrored_again(cluster, api, source, mirror, is_watch_lost):
    """As a GitOps controller would, before we have looked at the result of our write."""
    await cluster.set_up_mirrored_set(api)
    await cluster.start_daemon()
    await cluster.until_calls("describe_instances", 2)
    reverts = []

    def revert():
        reverts.append(cluster.edit("web", mirror, replicas=1))
        cluster.api.failing.clear()

    def on_write(collection, new):
        if collection != mirror or new["spec"]["replicas"] != 2:
            return False
        if is_watch_lost:
            cluster.api.failing.add(CAPI_MACHINES)
            cluster.api.wake(CAPI_MACHINES)
        asyncio.get_running_loop().call_later(2 * is_watch_lost, revert)
        return True

    cluster.triggers.append(on_write)
    cluster.edit("web", source, replicas=2)
    await cluster.until(lambda: reverts, "the revert")
    await cluster.until(lambda: cluster.api.get(mirror, "web")["spec"]["replicas"] == 2, "2 replicas")
    other = "MachineAPI" if api == "ClusterAPI" else "ClusterAPI"
    names = await cluster.until_running(2)
    cluster.edit("web", SETS, authoritativeAPI=other)
    await cluster.until_synchronized("web", other, SETS)
    assert await cluster.until_running(2) == names
