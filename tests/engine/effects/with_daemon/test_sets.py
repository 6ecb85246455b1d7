"""MachineSets: victims, and sets that are broken."""

from engine.sandbox.kube import CAPI_MACHINES, CAPI_SETS, NODES, SETS
from projections.status.overview import overview
from tests.engine.effects.cluster import provider
from tests.simulation.hosts import ready


async def test_the_marked_machine_goes_first_and_a_deleted_one_is_replaced(cluster):
    await cluster.start_daemon()
    cluster.add_set("web", 3)
    first, second, marked = await cluster.until_running(3)
    cluster.annotate(marked, "machine.openshift.io/delete-machine", "true")
    cluster.scale("web", 2)
    assert await cluster.until_running(2) == [first, second]

    cluster.delete(first)
    await cluster.until_gone(first)
    assert second in await cluster.until_running(2)
    cluster.delete("web", SETS)
    await cluster.until_nothing_is_left()


async def test_one_bad_set_is_set_aside_by_field_and_the_others_are_served(cluster):
    def until_event(reason):
        return cluster.until(
            lambda: "".join(event["message"] for event in cluster.api.events if event["reason"] == reason),
            reason,
        )

    cluster.add_set("bad", 2, provider(tags=[{"name": "ssd", "value": False}]))
    cluster.add_set("good", 1, provider(colour="blue"))
    await cluster.start_daemon()
    (name,) = await cluster.until_running(1)
    assert name.startswith("good-")
    bad, good = overview(cluster.fleet).machine_sets
    assert "providerSpec.value.tags[0].value" in bad.problem and good.problem is None
    assert "tags[0].value" in await until_event("FailedValidate")
    assert "colour is unknown" in await until_event("IgnoredFields")


async def test_a_cluster_api_set_removes_its_sick_machine_before_a_healthy_one(cluster):
    cluster.install_capi_cluster()
    cluster.add_capi_set("web", 2)
    await cluster.start_daemon()
    healthy, sick = await cluster.until_running(2, CAPI_MACHINES)
    cluster.edit_status(cluster.instance_of(sick).host, NODES, **ready("False"))
    cluster.edit("web", CAPI_SETS, replicas=1)
    await cluster.until_gone(sick, CAPI_MACHINES)
    assert cluster.names(CAPI_MACHINES) == [healthy]


async def test_what_cluster_api_is_authoritative_for_is_left_alone(cluster):
    theirs = cluster.add_machine("theirs", authoritativeAPI="ClusterAPI")
    their_set = cluster.add_set("their-set", 2, authoritativeAPI="ClusterAPI")
    cluster.add_machine("ours")
    cluster.duties = ("machines", "csrs")
    await cluster.start_daemon()
    await cluster.until_phase("ours", "Running")
    for before, now in ((theirs, cluster.machine("theirs")), (their_set, cluster.api.get(SETS, "their-set"))):
        assert now["spec"] == before["spec"] and "finalizers" not in now["metadata"]
        assert now["status"]["authoritativeAPI"] == "ClusterAPI" and "phase" not in now["status"]
    assert cluster.names() == ["ours", "theirs"] and len(cluster.ec2.sent("run_instances")) == 1
    assert [machine.authority for machine in overview(cluster.fleet).machines] == ["MachineAPI", "ClusterAPI"]
