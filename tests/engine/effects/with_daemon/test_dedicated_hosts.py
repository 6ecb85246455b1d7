"""No dedicated host is leaked or doubled, and none is released that we did not allocate."""

import json

import pytest

from engine.clients.aws import AwsError
from engine.sandbox import manifests
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, TEMPLATES
from tests.engine.effects.cluster import FINALIZER, provider
from tests.simulation.ec2 import Refusal

MARK, CLUSTER_TAG = "machinelog.io/dedicated-host", "kubernetes.io/cluster/demo"


def on_host(**dedicated):
    host = {"affinity": "DedicatedHost", "dedicatedHost": dedicated}
    return provider(placement={"region": "us-east-1", "tenancy": "host", "host": host})


DYNAMIC = on_host(
    allocationStrategy="Dynamic", dynamicHostAllocation={"tags": [{"name": "os", "value": "x"}]}
)


def states(cluster):
    return [host.state for host in cluster.ec2.dedicated_hosts.values()]


async def delete_all(cluster):
    for name in cluster.names():
        cluster.delete(name)
    await cluster.until_nothing_is_left()


async def test_a_users_host_is_tagged_as_shared_and_stays(cluster):
    host = cluster.ec2.add_dedicated_host({})
    await cluster.start_daemon()
    cluster.add_machine("a", on_host(id=host.id))
    await cluster.until_running(1)
    (sent,) = cluster.ec2.sent("run_instances")
    assert sent["Placement"] == {"Tenancy": "host", "Affinity": "host", "HostId": host.id}
    await delete_all(cluster)
    assert (host.tags, host.state) == ({CLUSTER_TAG: "shared"}, "available")


async def test_each_machine_gets_a_host_which_goes_with_its_instance(cluster):
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    cluster.add_machine("b", DYNAMIC)
    for name in await cluster.until_running(2):
        host = cluster.ec2.dedicated_hosts[cluster.instance_of(name).dedicated_host]
        assert host.tags == {"Name": name, CLUSTER_TAG: "owned", "os": "x"}
        assert cluster.machine(name)["status"]["providerStatus"]["dedicatedHost"] == {"id": host.id}
    wanted = {"InstanceType": "m6i.xlarge", "AvailabilityZone": "us-east-1a", "AutoPlacement": "off"}
    assert wanted.items() <= cluster.ec2.sent("allocate_hosts")[0].items()
    cluster.ec2.end(cluster.instance_of("a"))
    await cluster.until(lambda: sorted(states(cluster)) == ["available", "released"], "a's host to go")
    cluster.edit("b", providerSpec={"value": {"placement": {"host": None, "tenancy": None}}})
    await delete_all(cluster)
    assert states(cluster) == ["released"] * 2


@pytest.mark.parametrize("meanwhile", ["nothing", "deleted", "edited"])
@pytest.mark.parametrize("after_acting", [False, True])
@pytest.mark.parametrize("operation", ["allocate_hosts", "run_instances"])
async def test_killed_in_a_call_and_the_log_is_lost(cluster, operation, after_acting, meanwhile):
    cluster.ec2.search_lag, call = 100, cluster.ec2.hold(operation, after_acting)
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until(lambda: call.is_reached, "the call")
    cluster.kill_daemon()
    cluster.lose_log()
    if meanwhile == "deleted":
        cluster.delete("a")
    elif meanwhile == "edited":
        cluster.edit("a", providerSpec={"value": {"instanceType": "m5.large"}})
    await cluster.start_daemon()
    await cluster.wait(20)
    call.released.set()  # what the dead process sent arrives late
    if meanwhile != "deleted":
        await cluster.until_running(1)
        (instance,), (host,) = cluster.ec2.living(), cluster.ec2.allocated_hosts()
        assert instance.dedicated_host == host.id
    await delete_all(cluster)
    assert set(states(cluster)) == {"released"}


@pytest.mark.parametrize("after_acting", [False, True])
async def test_killed_in_the_release(cluster, after_acting):
    call = cluster.ec2.hold("release_hosts", after_acting)
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until_running(1)
    cluster.delete("a")
    await cluster.until(lambda: call.is_reached, "the call")
    await cluster.start_daemon()
    await cluster.until_nothing_is_left()
    assert states(cluster) == ["released"]


async def test_a_failed_launch_releases_its_host(cluster):
    cluster.ec2.refusal = Refusal("InvalidBlockDeviceMapping", 400)
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until_phase("a", "Failed")
    await cluster.until(lambda: MARK not in cluster.machine("a")["metadata"]["annotations"], "the release")
    assert states(cluster) == ["released"]


async def test_waiting_for_capacity_holds_one_host_at_most_and_an_edit_changes_it(cluster):
    cluster.ec2.answers["allocate_hosts"] = AwsError("InsufficientHostCapacity", "none", 500)
    cluster.ec2.refusal = Refusal("InsufficientVolumeCapacity", 500, type="m6i.xlarge")
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until_calls("allocate_hosts", 3)
    del cluster.ec2.answers["allocate_hosts"]
    await cluster.until_calls("run_instances", 3)
    assert states(cluster) == ["available"]
    cluster.edit("a", providerSpec={"value": {"instanceType": "m5.large"}})
    await cluster.until_running(1)
    assert states(cluster) == ["released", "available"]
    assert cluster.ec2.sent("allocate_hosts")[-1]["InstanceType"] == "m5.large"


@pytest.mark.parametrize("is_deleted", [False, True])
async def test_a_host_that_is_allocated_late_is_neither_doubled_nor_lost(cluster, is_deleted):
    cluster.ec2.late["allocate_hosts"] = 60
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until(lambda: not cluster.ec2.late, "the first request")
    cluster.ec2.answers["allocate_hosts"] = AwsError("InsufficientHostCapacity", "none", 500)
    await cluster.until_calls("allocate_hosts", 2)
    if is_deleted:
        cluster.delete("a")
    await cluster.until(lambda: states(cluster), "the late host")
    del cluster.ec2.answers["allocate_hosts"]
    if not is_deleted:
        await cluster.until_running(1)
    await delete_all(cluster)
    assert states(cluster) == ["released"]


async def test_a_host_that_ec2_will_not_release_holds_the_machine_and_is_a_finding(cluster):
    error = {"Code": "Client.HostMinAllocationPeriodUnexpired", "Message": "not yet"}
    cluster.ec2.answers["release_hosts"] = {"Successful": [], "Unsuccessful": [{"Error": error}]}
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until_running(1)
    cluster.delete("a")
    (finding,) = await cluster.until_findings("DeletionStuck")
    assert "HostMinAllocationPeriodUnexpired" in finding.cause and "finalizers" not in finding.fix[-1]
    del cluster.ec2.answers["release_hosts"]
    await cluster.until_nothing_is_left()
    assert states(cluster) == ["released"]


@pytest.mark.parametrize(
    ("token", "name", "cluster_name", "state"),
    [
        ("machinelog-earlier-uid.1", "a", "demo", "released"),
        ("machinelog-earlier-uid.1", "b", "demo", "available"),
        ("machinelog-earlier-uid.1", "a", "other", "available"),
        ("somebody-elses", "a", "demo", "available"),
    ],
)
async def test_a_copied_annotation_releases_no_other_host(cluster, token, name, cluster_name, state):
    tags = {"Name": name, f"kubernetes.io/cluster/{cluster_name}": "owned"}
    host, copy = cluster.ec2.add_dedicated_host(tags, token), manifests.machine("a", provider())
    mark = {"token": token, "region": "us-east-1", "specHash": "0", "id": host.id}
    copy["metadata"] |= {"annotations": {MARK: json.dumps(mark)}, "finalizers": [FINALIZER]}
    cluster.api.create(MACHINES, copy)
    await cluster.start_daemon()
    await cluster.until_running(1)
    await delete_all(cluster)
    assert host.state == state


async def test_a_host_of_the_stock_controllers_is_left_and_named(cluster):
    host = cluster.ec2.add_dedicated_host({"Name": "a", CLUSTER_TAG: "owned"}, "from-the-sdk")
    cluster.add_running_machine("a", spec=DYNAMIC, dedicated_host=host.id)
    cluster.edit_status("a", providerStatus={"dedicatedHost": {"id": host.id}})
    await cluster.start_daemon()
    await delete_all(cluster)
    await cluster.until(lambda: f"{host.id}, so release that yourself" in str(cluster.api.events), "an Event")
    assert host.state == "available"


async def test_the_host_follows_its_machine_to_the_cluster_api(cluster):
    cluster.install_capi_cluster()
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    await cluster.until_running(1)
    await cluster.until_synchronized("a", "MachineAPI")
    cluster.edit("a", authoritativeAPI="ClusterAPI")
    await cluster.until_synchronized("a", "ClusterAPI")
    (host,) = cluster.ec2.allocated_hosts()
    assert cluster.api.get(AWS_MACHINES, "a")["status"]["dedicatedHost"] == {"id": host.id}
    cluster.delete("a", CAPI_MACHINES)
    await cluster.until_nothing_is_left()
    assert states(cluster) == ["released"]


async def test_a_cluster_api_set_allocates_and_releases_too(cluster):
    cluster.install_capi_cluster()
    cluster.add_capi_set("web", 1)
    cluster.edit("web", TEMPLATES, template={"spec": {"tenancy": "host", "dynamicHostAllocation": {}}})
    await cluster.start_daemon()
    await cluster.until_running(1, CAPI_MACHINES)
    (instance,), (host,) = cluster.ec2.living(), cluster.ec2.allocated_hosts()
    assert instance.dedicated_host == host.id
    cluster.edit("web", CAPI_SETS, replicas=0)
    await cluster.until_nothing_is_left()
    assert states(cluster) == ["released"]


async def test_no_mirror_is_made_whose_crd_would_drop_the_allocation(cluster):
    handle = cluster.api.handle

    def pruning(method, path, body=None, query={}):  # noqa: B006
        if method == "POST" and path == AWS_MACHINES:
            body = body | {"spec": {k: v for k, v in body["spec"].items() if k != "dynamicHostAllocation"}}
        return handle(method, path, body, query)

    cluster.api.handle = pruning
    cluster.install_capi_cluster()
    await cluster.start_daemon()
    cluster.add_machine("a", DYNAMIC)
    cluster.add_machine("b", on_host(id=cluster.ec2.add_dedicated_host({}).id))
    await cluster.until_running(2)
    await cluster.until_condition(
        "a", "Synchronized", "dynamicHostAllocation: this cluster's AWSMachine has no"
    )
    await cluster.until_synchronized("b", "MachineAPI")
    assert cluster.names(AWS_MACHINES) == cluster.names(CAPI_MACHINES) == ["b"]
