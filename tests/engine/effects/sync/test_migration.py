"""The writes of a change of authority."""

from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, MACHINES
from statecharts.model.effects import Pause, SetAuthority
from statecharts.model.records import Requested
from tests.engine.effects.cluster import ref
from tests.simulation.checks import authority_of


def pauses(cluster, name):
    found = [cluster.api.get(path, name)["metadata"] for path in (CAPI_MACHINES, AWS_MACHINES)]
    return ["cluster.x-k8s.io/paused" in meta.get("annotations", {}) for meta in found]


async def test_a_mirror_is_unpaused_only_in_a_migration_to_the_cluster_api(cluster):
    name = await cluster.set_up_mirrored_set()
    machine = ref(cluster.edit(name, authoritativeAPI="ClusterAPI"))
    effect = Pause("Machine", machine, paused=False)
    assert "no such migration" in await cluster.handler.declined(effect)
    cluster.edit_status(name, authoritativeAPI="Migrating")
    assert "no such migration" in await cluster.handler.declined(Pause("Machine", machine, paused=True))
    assert pauses(cluster, name) == [True, True]
    await cluster.handler.done(effect)
    assert pauses(cluster, name) == [False, False]


async def test_the_authority_is_written_only_if_nothing_has_changed_since_it_was_decided(cluster):
    name = await cluster.set_up_mirrored_set()
    await cluster.start_daemon()
    cluster.edit(name, authoritativeAPI="ClusterAPI")
    before = {path: cluster.api.get(path, name) for path in (MACHINES, CAPI_MACHINES, AWS_MACHINES)}
    await cluster.until_synchronized(name, "ClusterAPI")
    cluster.kill_daemon()
    requests = (record.effect for record in await cluster.records() if isinstance(record, Requested))
    effect = next(
        request
        for request in requests
        if isinstance(request, SetAuthority) and request.authority == "Migrating"
    )

    for path, obj in before.items():
        cluster.api.restore(path, obj)
    cluster.edit(name, authoritativeAPI="MachineAPI")
    assert "has changed since" in await cluster.handler.declined(effect)
    cluster.api.restore(MACHINES, before[MACHINES])
    await cluster.handler.done(effect)
    assert authority_of(cluster.machine(name)) == "Migrating"
