"""A finalizer that stands for an instance goes only once that has."""

import pytest

from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, NODES
from statecharts.model.effects import Release, ReleaseInfra, ReleaseInfraMirror, ReleaseSet
from tests.engine.effects.cluster import ACCESS, FINALIZER, ref
from tests.simulation.checks import name_of


async def test_a_machine_is_released_once_its_instance_is_terminated(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    cluster.edit_metadata("a", finalizers=[FINALIZER, "example.com/other"])
    effect = Release(ref(machine), ACCESS)
    assert "is not being deleted" in await cluster.handler.declined(effect)
    cluster.delete("a")
    for instance.state in ("running", "shutting-down"):
        assert f"is {instance.state}" in await cluster.handler.declined(effect)
    instance.state = "terminated"
    await cluster.handler.done(effect)
    assert cluster.machine("a")["metadata"]["finalizers"] == ["example.com/other"]


async def test_a_node_that_was_never_linked_must_go_first(cluster):
    machine, instance = cluster.add_provisioned_machine("a")
    cluster.add_node(instance.host, instance)
    cluster.delete("a")
    instance.state, effect = "terminated", Release(ref(machine), ACCESS, instance.id)
    assert "is still there" in await cluster.handler.declined(effect)
    cluster.delete(instance.host, NODES)
    await cluster.handler.done(effect)
    assert cluster.names() == []


async def test_a_cluster_api_set_is_released_once_it_is_deleted(cluster):
    effect = ReleaseSet(ref(cluster.add_capi_set("web", 0)))
    cluster.edit_metadata("web", CAPI_SETS, finalizers=["cluster.x-k8s.io/machineset"])
    assert "not deleted" in await cluster.handler.declined(effect)
    cluster.delete("web", CAPI_SETS)
    await cluster.handler.done(effect)
    assert cluster.names(CAPI_SETS) == []


@pytest.mark.parametrize("release", [ReleaseInfra, ReleaseInfraMirror])
async def test_an_aws_machine_is_released_once_it_has_neither_machine_nor_instance(cluster, release):
    name = name_of(await cluster.set_up_capi_set())
    effect, instance = release(ref(cluster.api.get(AWS_MACHINES, name)), ACCESS), cluster.instance_of(name)
    cluster.delete(name, AWS_MACHINES)
    assert "has a Machine" in await cluster.handler.declined(effect)
    cluster.checks.forced.add(name)
    cluster.edit_metadata(name, CAPI_MACHINES, finalizers=None)
    cluster.delete(name, CAPI_MACHINES)
    assert "is running" in await cluster.handler.declined(effect)
    instance.state = "terminated"
    await cluster.handler.done(effect)
    assert cluster.names(AWS_MACHINES) == []
