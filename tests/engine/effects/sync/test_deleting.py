"""A deletion is passed on to the other API, unless only a mirror is meant to go."""

import pytest

from engine.clients.kube import ApiError
from engine.sandbox.kube import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS
from statecharts.model.effects import DetachMirror, PropagateDeletion, RemoveSyncFinalizers
from tests.engine.effects.cluster import ACCESS, ref
from tests.simulation.checks import is_deleted, owner_of


@pytest.mark.parametrize("first", [MACHINES, CAPI_MACHINES], ids=["authoritative", "mirror"])
async def test_the_deletion_of_either_object_is_passed_on(cluster, first):
    name = await cluster.set_up_mirrored_set()
    effect = PropagateDeletion("Machine", ref(cluster.machine(name)))
    assert "no deletion to pass on" in await cluster.handler.declined(effect)
    cluster.delete(name, first)
    await cluster.handler.done(effect)
    assert all(is_deleted(cluster.api.get(path, name)) for path in (MACHINES, CAPI_MACHINES))


async def test_a_mirror_that_goes_with_its_cluster_goes_alone(cluster):
    name = await cluster.set_up_mirrored_set()
    cluster.delete("demo", CAPI_CLUSTERS)
    cluster.delete(name, CAPI_MACHINES)
    await cluster.handler.done(PropagateDeletion("Machine", ref(cluster.machine(name))))
    assert cluster.names(CAPI_MACHINES) == cluster.names(AWS_MACHINES) == []
    assert not is_deleted(cluster.machine(name))


async def test_a_set_is_not_deleted_on_a_list_that_could_not_be_read(cluster):
    name = await cluster.set_up_mirrored_set()
    effect = PropagateDeletion("MachineSet", ref(cluster.api.get(SETS, "web")))
    assert "no deletion to pass on" in await cluster.handler.declined(effect)
    cluster.api.delete(SETS, "web", "Orphan")
    await cluster.until(lambda: not owner_of(cluster.machine(name)), "the garbage collector")
    for cluster.api.unlistable in ({MACHINES}, {CAPI_MACHINES}, {MACHINES, CAPI_MACHINES}):
        with pytest.raises(ApiError, match="cannot list"):
            await cluster.handler.attempt(effect)
        assert cluster.handler.writes == []

    cluster.api.unlistable = set()
    await cluster.handler.done(effect)
    assert is_deleted(cluster.api.get(CAPI_SETS, "web"))
    await cluster.until(lambda: not owner_of(cluster.api.get(CAPI_MACHINES, name)), "the garbage collector")
    assert not is_deleted(cluster.api.get(CAPI_MACHINES, name))


@pytest.mark.parametrize("policy", ["Orphan", None])
async def test_orphaning_a_mirror_set_holds_though_its_only_mirror_is_being_deleted(cluster, policy):
    name = await cluster.set_up_mirrored_set()
    meta = cluster.machine(name)["metadata"]
    cluster.add_machine("unmirrored")
    cluster.edit_metadata("unmirrored", MACHINES, ownerReferences=meta["ownerReferences"])
    cluster.delete(name, CAPI_MACHINES)
    cluster.api.delete(CAPI_SETS, "web", policy)
    await cluster.until(
        lambda: "orphan" not in cluster.api.get(CAPI_SETS, "web")["metadata"]["finalizers"], "the orphaning"
    )
    await cluster.handler.done(PropagateDeletion("MachineSet", ref(cluster.api.get(SETS, "web"))))
    assert ("orphan" in cluster.api.get(SETS, "web")["metadata"]["finalizers"]) == (policy == "Orphan")


async def test_a_deleted_machine_api_mirror_set_goes_alone(cluster):
    await cluster.set_up_mirrored_set("ClusterAPI")
    effect = DetachMirror("MachineSet", ref(cluster.api.get(CAPI_SETS, "web")))
    assert "not going alone" in await cluster.handler.declined(effect)
    cluster.delete("web", SETS)
    await cluster.handler.done(effect)
    assert cluster.names(SETS) == [] and not is_deleted(cluster.api.get(CAPI_SETS, "web"))


async def test_our_finalizers_go_once_both_objects_are_deleted_and_the_instance_is_terminated(cluster):
    name = await cluster.set_up_mirrored_set()
    ours = cluster.api.get(CAPI_MACHINES, name)["metadata"]["finalizers"]
    cluster.edit_metadata(name, CAPI_MACHINES, finalizers=[*ours, "example.com/keep"])
    effect = RemoveSyncFinalizers("Machine", ref(cluster.machine(name)), ACCESS)
    cluster.delete(name)
    assert "not being deleted under both APIs" in await cluster.handler.declined(effect)
    cluster.delete(name, CAPI_MACHINES)
    assert "is running" in await cluster.handler.declined(effect)
    cluster.instance_of(name).state = "terminated"
    await cluster.handler.done(effect)
    assert cluster.names(MACHINES) == cluster.names(AWS_MACHINES) == []
    assert cluster.api.get(CAPI_MACHINES, name)["metadata"]["finalizers"] == ["example.com/keep"]


async def test_a_deletion_waits_while_the_garbage_collector_holds_the_aws_machine(cluster):
    name = await cluster.set_up_mirrored_set()
    effect = PropagateDeletion("Machine", ref(cluster.machine(name)))
    finalizers = cluster.api.get(AWS_MACHINES, name)["metadata"]["finalizers"]
    cluster.edit_metadata(name, AWS_MACHINES, finalizers=[*finalizers, "orphan"])
    cluster.delete(name)
    assert "the garbage collector must finish" in await cluster.handler.declined(effect)
    cluster.edit_metadata(name, AWS_MACHINES, finalizers=finalizers)
    await cluster.handler.done(effect)
    assert is_deleted(cluster.api.get(CAPI_MACHINES, name))
