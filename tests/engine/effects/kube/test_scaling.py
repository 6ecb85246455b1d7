"""A set's requests are confirmed against the set and its Machines as they are now."""

import pytest

from engine.effects.context import Memory
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, MACHINES, SETS
from statecharts.model.effects import AdoptMachine, CreateInfra, CreateMachine, ScaleDown
from tests.engine.effects.cluster import ref
from tests.simulation.checks import is_deleted, owner_of


async def test_a_machine_is_created_once_and_only_if_the_set_still_wants_it(cluster):
    effect, memory = CreateMachine(ref(cluster.add_managed_set("web", 2)), "web-extra", 3), Memory()
    assert "now wants 2" in await cluster.handler.declined(effect)
    cluster.scale("web", 3)
    for _ in range(2):
        await cluster.handler.done(effect, memory)
    assert cluster.names() == ["web-extra"] and owner_of(cluster.machine("web-extra")) == "web"


async def test_a_victim_is_deleted_only_if_a_fresh_list_chooses_it_too(cluster):
    web = cluster.add_managed_set("web", 2)
    _, (second, _, _) = (cluster.add_running_machine(name, web) for name in "ab")
    effect = ScaleDown(ref(web), (ref(second),))
    assert "a fresh list" in await cluster.handler.declined(effect)
    cluster.scale("web", 1)
    assert "a fresh list" in await cluster.handler.declined(effect)  # the other one is first in line
    cluster.annotate("b", "machine.openshift.io/delete-machine", "yes")
    await cluster.handler.done(effect)
    assert [is_deleted(cluster.machine(name)) for name in "ab"] == [False, True]


@pytest.mark.parametrize(
    ("path", "key", "value", "counts"),
    [
        (MACHINES, "machine.openshift.io/delete-machine", "machinelog", False),
        (MACHINES, "machine.openshift.io/delete-machine", "2026-01-01", True),  # the cluster autoscaler's
        (CAPI_MACHINES, "cluster.x-k8s.io/delete-machine", "machinelog", True),
    ],
)
async def test_a_rollouts_mark_that_only_a_mirror_still_has_picks_no_victim(
    cluster, path, key, value, counts
):
    _, last = await cluster.start_with_set("ClusterAPI")
    cluster.kill_daemon()
    cluster.annotate(last, key, value, path)
    cluster.scale("web", 1)
    victim = ref(cluster.api.get(CAPI_MACHINES, last))
    await cluster.handler.attempt(ScaleDown(ref(cluster.api.get(SETS, "web")), (victim,)))
    assert is_deleted(cluster.api.get(CAPI_MACHINES, last)) == counts


async def test_only_a_matching_machine_with_no_owner_is_adopted(cluster):
    web, rival = cluster.add_managed_set("web", 1), cluster.add_managed_set("rival", 1)
    effect = AdoptMachine(ref(web), ref(cluster.add_running_machine("a", rival)[0]))
    cluster.edit_metadata("a", labels=web["spec"]["selector"]["matchLabels"])
    assert "no longer free" in await cluster.handler.declined(effect)
    cluster.edit_metadata("a", labels=rival["spec"]["selector"]["matchLabels"], ownerReferences=None)
    assert "no longer free" in await cluster.handler.declined(effect)
    cluster.edit_metadata("a", labels=web["spec"]["selector"]["matchLabels"])
    await cluster.handler.done(effect)
    assert owner_of(cluster.machine("a")) == "web"


async def test_a_cluster_api_machine_gets_one_aws_machine_from_the_sets_template(cluster):
    cluster.install_capi_cluster()
    await cluster.handler.done(CreateMachine(ref(cluster.add_capi_set("web", 1)), "web-a", 1))
    effect = CreateInfra(ref(cluster.api.get(CAPI_MACHINES, "web-a")))
    await cluster.handler.done(effect)
    (made,) = cluster.api.all(AWS_MACHINES)
    assert made["spec"]["instanceType"] == "m6i.xlarge" and owner_of(made) == "web-a"
    assert "needs no AWSMachine" in await cluster.handler.declined(effect)
