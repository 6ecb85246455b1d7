"""A Machine takes only the instance and the Node that are its own."""

import pytest

from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES
from tests.engine.effects.cluster import FINALIZER, provider
from tests.simulation.checks import phase_of


def instance_ids(cluster):
    return [cluster.machine(name)["status"]["providerStatus"]["instanceId"] for name in cluster.names()]


async def test_with_its_log_lost_it_adopts_what_runs(cluster):
    await cluster.start_daemon()
    cluster.add_set("web", 2)
    bare, _ = await cluster.until_running(2)
    before = instance_ids(cluster)
    cluster.kill_daemon()
    cluster.lose_log()

    # One as an installer leaves it: the instance runs, and the Machine knows nothing of it.
    cluster.edit(bare, providerID=None)
    cluster.edit_metadata(bare, finalizers=None)
    cluster.edit_status(bare, **dict.fromkeys(["phase", "addresses", "nodeRef", "providerStatus"]))
    await cluster.start_daemon()
    await cluster.until_running(2)
    assert instance_ids(cluster) == before and len(cluster.ec2.sent("run_instances")) == 2
    assert cluster.machine(bare)["metadata"]["finalizers"] == [FINALIZER]
    cluster.scale("web", 0)
    await cluster.until_nothing_is_left()


async def test_a_copied_manifest_cannot_take_or_terminate_the_original_instance(cluster):
    await cluster.start_daemon()
    cluster.add_machine("original")
    await cluster.until_running(1)
    original, instance = cluster.machine("original"), cluster.instance_of("original")
    cluster.add_machine("copy", providerID=instance.provider_id)
    failed = await cluster.until_phase("copy", "Failed")
    assert "belongs to Machine original" in failed["status"]["errorMessage"]
    cluster.edit_status(
        "copy", **{key: original["status"][key] for key in ("providerStatus", "nodeRef", "addresses")}
    )
    cluster.delete("copy")
    await cluster.until_gone("copy")
    assert instance.state == "running" and not cluster.is_cordoned(instance.host)
    assert phase_of(cluster.machine("original")) == "Running"


@pytest.mark.parametrize("has_provider_id", [True, False])
async def test_another_clusters_exported_machine_takes_nothing(cluster, has_provider_id):
    await cluster.start_daemon()
    instance = cluster.add_instance("theirs", "other")
    spec = {"providerID": instance.provider_id} if has_provider_id else {}
    made = manifests.machine("theirs", provider(), **spec)
    made["metadata"] |= {"labels": {manifests.CLUSTER_LABEL: "other"}, "finalizers": [FINALIZER]}
    cluster.api.create(MACHINES, made)
    failed = await cluster.until_phase("theirs", "Failed")
    assert "belongs to the cluster other" in failed["status"]["errorMessage"]
    cluster.delete("theirs")
    await cluster.until_gone("theirs")
    assert cluster.ec2.writes() == cluster.findings() == []


async def test_a_reused_ip_does_not_link_the_dead_instances_node(cluster):
    def launch_with_the_old_ip(*arguments, **fields):
        instance = launch(*arguments, **fields)
        instance.ip, instance.host = old.ip, old.host
        return instance

    await cluster.start_daemon()
    cluster.add_machine("old")
    await cluster.until_running(1)
    old, addresses = cluster.instance_of("old"), cluster.machine("old")["status"]["addresses"]
    cluster.ec2.end(old)
    await cluster.until_phase("old", "Failed")
    launch, cluster.ec2.launch = cluster.ec2.launch, launch_with_the_old_ip
    cluster.add_machine("new")
    await cluster.until_phase("new", "Provisioned")
    await cluster.until_calls("describe_instances", 2)
    status, new = cluster.machine("new")["status"], cluster.instance_of("new")
    assert status["addresses"] == addresses and "nodeRef" not in status

    cluster.delete("new")
    await cluster.until_gone("new")
    assert cluster.ec2.sent("terminate_instances") == [{"InstanceIds": [new.id]}]
    assert not cluster.is_cordoned(old.host)
