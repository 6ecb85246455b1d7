"""A mirror is made, and follows its authoritative object."""

from engine.apis.kinds import CAPI_CLUSTERS, INFRASTRUCTURE
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, TEMPLATES
from statecharts.model.effects import Mirror
from tests.engine.effects.cluster import provider, ref

PAUSED = "cluster.x-k8s.io/paused"


def request(cluster, obj, source="MachineAPI"):
    cluster.handler.watched = [INFRASTRUCTURE, CAPI_CLUSTERS]
    return Mirror(obj["kind"], ref(obj), source, "any")


async def test_a_machine_gets_a_paused_mirror_once_there_is_a_cluster(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    effect = request(cluster, machine)
    assert "There is no Cluster" in str(await cluster.handler.not_yet(effect))
    cluster.install_capi_cluster()
    await cluster.handler.done(effect)
    for path in (CAPI_MACHINES, AWS_MACHINES):
        made = cluster.api.get(path, "a")
        assert (
            PAUSED in made["metadata"]["annotations"] and made["spec"]["providerID"] == instance.provider_id
        )
    await cluster.handler.done(effect)
    assert cluster.handler.writes == []


async def test_nothing_is_made_from_a_spec_that_cannot_be_converted_or_from_the_wrong_side(cluster):
    cluster.install_capi_cluster()
    machine, _, _ = cluster.add_running_machine("a", spec=provider(deviceIndex=1))
    effect = request(cluster, machine)
    assert "deviceIndex" in str(await cluster.handler.refused(effect)) and cluster.handler.writes == []
    cluster.edit("a", providerSpec={"value": {"deviceIndex": None}})
    assert "authority has changed" in await cluster.handler.declined(request(cluster, machine, "ClusterAPI"))
    await cluster.handler.done(effect)
    assert cluster.names(CAPI_MACHINES) == ["a"]


async def test_a_set_gets_a_paused_mirror_with_a_template(cluster):
    cluster.install_capi_cluster()
    await cluster.handler.done(request(cluster, cluster.add_managed_set("web", 3)))
    made = cluster.api.get(CAPI_SETS, "web")
    assert made["spec"]["replicas"] == 3 and PAUSED in made["metadata"]["annotations"]
    template = cluster.api.get(TEMPLATES, made["spec"]["template"]["spec"]["infrastructureRef"]["name"])
    assert template["spec"]["template"]["spec"]["instanceType"] == "m6i.xlarge"


async def test_a_paused_mirror_whose_machine_was_forced_away_gets_no_new_one(cluster):
    name = await cluster.set_up_mirrored_set()
    effect = request(cluster, cluster.api.get(CAPI_MACHINES, name), "ClusterAPI")
    cluster.edit_metadata(name, finalizers=None)
    cluster.delete(name)
    assert "Machine API object has gone" in await cluster.handler.declined(effect)
    assert cluster.names() == []
    for path in (CAPI_MACHINES, AWS_MACHINES):
        cluster.annotate(name, PAUSED, None, path)
    await cluster.handler.done(effect)
    assert cluster.names() == [name]
