"""An AWSMachine's elasticIpPool: one address for each instance, and none left behind."""

import pytest

from engine.clients.aws import AwsError
from engine.sandbox import capi_manifests
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, TEMPLATES

POOL = "ipv4pool-ec2-0123456789abcdef0"
ROLE_TAG = "sigs.k8s.io/cluster-api-provider-aws/role"
CLUSTER_TAG = "sigs.k8s.io/cluster-api-provider-aws/cluster/demo"


async def start(cluster, replicas=1, order="none", size=1):
    cluster.ec2.address_pools[POOL] = size
    cluster.install_capi_cluster()
    pool = {"publicIpv4Pool": POOL, "publicIpv4PoolFallbackOrder": order}
    cluster.api.create(TEMPLATES, capi_manifests.template("web", "ami-1", publicIP=True, elasticIpPool=pool))
    cluster.api.create(CAPI_SETS, capi_manifests.machine_set("web", replicas))
    await cluster.start_daemon()


def addresses(cluster):
    return list(cluster.ec2.addresses.values())


async def until_each_has_an_address(cluster):
    living = await cluster.until(cluster.ec2.living, "an instance")
    await cluster.until(lambda: all(instance.public_ip for instance in living), "their addresses")


async def scale_to_zero(cluster):
    cluster.edit("web", CAPI_SETS, replicas=0)
    await cluster.until_nothing_is_left()


async def test_an_instance_has_one_address_from_the_pool_for_as_long_as_it_lives(cluster):
    await start(cluster)
    (name,) = await cluster.until_running(1, CAPI_MACHINES)
    await until_each_has_an_address(cluster)
    (address,) = addresses(cluster)
    assert address.pool == POOL and address.instance is cluster.instance_of(name)
    assert address.tags.items() >= {ROLE_TAG: f"ec2-{address.instance.id}", CLUSTER_TAG: "owned"}.items()
    assert cluster.ec2.sent("run_instances")[0]["NetworkInterfaces"][0]["AssociatePublicIpAddress"] is False
    shown = {"type": "ExternalIP", "address": address.ip}
    await cluster.until(
        lambda: shown in cluster.api.get(CAPI_MACHINES, name)["status"]["addresses"], "it", 10
    )
    await cluster.start_daemon()
    await cluster.until_calls("describe_addresses", 1)
    assert addresses(cluster) == [address]
    await scale_to_zero(cluster)
    assert addresses(cluster) == []


async def test_a_full_pool_gives_way_to_amazons_if_the_spec_says_so(cluster):
    await start(cluster, order="amazon-pool", size=0)
    await until_each_has_an_address(cluster)
    assert [address.pool for address in addresses(cluster)] == ["amazon"]


async def test_otherwise_a_full_pool_is_waited_for_and_is_a_finding(cluster):
    await start(cluster, size=0)
    (finding,) = await cluster.until(cluster.findings, "a finding", within=3600)
    assert finding.code == "RequestBlocked"
    assert POOL in finding.cause and addresses(cluster) == []
    cluster.ec2.address_pools[POOL] = 1
    await until_each_has_an_address(cluster)
    await cluster.until_findings()


async def test_a_refused_allocation_leaves_no_doubt(cluster):
    cluster.ec2.answers["allocate_address"] = AwsError("AddressLimitExceeded", "Too many addresses", 400)
    await start(cluster)
    await cluster.until(lambda: len(cluster.ec2.sent("allocate_address")) > 2, "more tries", within=60)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("is_deleted", [False, True])
@pytest.mark.parametrize("delay", [120, 1e6], ids=["late", "never"])
async def test_an_allocation_in_doubt_is_neither_doubled_nor_lost(cluster, delay, is_deleted, restarts):
    cluster.ec2.late["allocate_address"] = delay
    await start(cluster, size=2)
    await cluster.until(lambda: not cluster.ec2.late, "the first request")
    if restarts:
        cluster.kill_daemon()
        cluster.lose_log()
        await cluster.start_daemon()
    if is_deleted:
        await scale_to_zero(cluster)
    else:
        await until_each_has_an_address(cluster)
    await cluster.wait(120)
    assert len(addresses(cluster)) == (0 if is_deleted else 1)


@pytest.mark.parametrize("machine_is_gone", [False, True])
async def test_the_stock_controllers_address_is_released_and_no_other(cluster, machine_is_gone):
    await start(cluster, size=0)
    (name,) = await cluster.until_running(1, CAPI_MACHINES)
    cluster.kill_daemon()
    instance = cluster.instance_of(name)

    def allocate(tags, user=None):
        listed = [{"Key": key, "Value": value} for key, value in tags.items()]
        id = cluster.ec2.allocate_address([{"Tags": listed}])["AllocationId"]
        if user:
            cluster.ec2.associate_address(user.id, id)
        return id

    own = {ROLE_TAG: f"ec2-{instance.id}", CLUSTER_TAG: "owned"}
    allocate(own, instance)
    others = [
        allocate(own, cluster.add_instance("bastion", "other")),
        allocate(own | {CLUSTER_TAG: "shared"}),
        allocate(own | {ROLE_TAG: "ec2-i-another"}),
    ]
    cluster.edit("web", CAPI_SETS, replicas=0)
    if machine_is_gone:
        cluster.ec2.enter(instance, "terminated")
        cluster.edit_metadata(name, CAPI_MACHINES, finalizers=[])
        cluster.delete(name, CAPI_MACHINES)
    await cluster.start_daemon()
    await cluster.until_gone(name, AWS_MACHINES)
    assert list(cluster.ec2.addresses) == others


async def test_an_address_that_cannot_be_released_holds_the_machine_and_is_a_finding(cluster):
    await start(cluster)
    await until_each_has_an_address(cluster)
    await cluster.until_running(1, CAPI_MACHINES)  # else its kubelet's CSR may be left pending
    cluster.ec2.answers["release_address"] = AwsError("InvalidAddress.Locked", "It has a PTR record", 400)
    cluster.edit("web", CAPI_SETS, replicas=0)
    (finding,) = await cluster.until_findings("DeletionStuck")
    assert "PTR record" in finding.cause and any("describe-addresses" in line for line in finding.confirm)
    del cluster.ec2.answers["release_address"]
    await cluster.until_nothing_is_left()
    assert addresses(cluster) == []


async def test_a_copied_provider_id_takes_no_address_from_the_machine_that_has_it(cluster):
    await start(cluster)
    (name,) = await cluster.until_running(1, CAPI_MACHINES)
    await until_each_has_an_address(cluster)
    (address,) = addresses(cluster)
    for path in (AWS_MACHINES, CAPI_MACHINES):
        original = cluster.api.get(path, name)
        metadata = {"name": "copy", "finalizers": original["metadata"]["finalizers"]}
        metadata["annotations"] = original["metadata"].get("annotations", {})
        spec = original["spec"]
        if path == CAPI_MACHINES:
            spec = spec | {"infrastructureRef": spec["infrastructureRef"] | {"name": "copy"}}
        cluster.api.create(path, original | {"metadata": metadata, "spec": spec, "status": {}})
    cluster.delete("copy", CAPI_MACHINES)
    await cluster.until_gone("copy", CAPI_MACHINES)
    assert addresses(cluster) == [address] and address.is_associated
