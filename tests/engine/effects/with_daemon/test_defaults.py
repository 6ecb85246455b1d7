"""What the stock webhook would fill in, once it is stopped."""

import pytest

from engine.sandbox import manifests
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, MACHINES, NODES, SECRETS, SETS, TEMPLATES
from tests.engine.effects.cluster import provider


def without(*fields):
    return {key: value for key, value in provider().items() if key not in fields}


@pytest.mark.parametrize("field", ["userDataSecret", "credentialsSecret", "placement", "instanceType"])
async def test_a_field_is_omitted(cluster, field):
    cluster.delete("worker-user-data", SECRETS)
    cluster.add_secret("worker-user-data", "for workers")
    await cluster.start_daemon()
    cluster.add_machine("a", without(field))
    await cluster.until_running(1)
    (sent,), machine = cluster.ec2.sent("run_instances"), cluster.machine("a")
    assert sent["UserData"] == b"for workers"
    assert sent["InstanceType"] == ("m5.large" if field == "instanceType" else "m6i.xlarge")
    assert machine["metadata"]["labels"]["machine.openshift.io/region"] == "us-east-1"
    assert machine["spec"]["providerSpec"]["value"] == without(field)


async def test_without_security_groups_nothing_is_launched_and_a_running_machine_stays(cluster):
    cluster.add_running_machine("old", spec=without("securityGroups", "userDataSecret"))
    await cluster.start_daemon()
    cluster.add_machine("a", without("securityGroups"))
    failed = await cluster.until_phase("a", "Failed")
    assert "securityGroups: needs an id or filters" in failed["status"]["errorMessage"]
    assert cluster.machine("old")["status"]["phase"] == "Running" and cluster.ec2.writes() == []
    assert [finding.name for finding in await cluster.until_findings("MachineFailed")] == ["a"]


async def test_an_arm_control_plane_has_its_own_default_type(cluster):
    node = manifests.pool_node("master-0", "master")
    node["metadata"]["labels"]["kubernetes.io/arch"] = "arm64"
    cluster.api.create(NODES, node)
    cluster.install_capi_cluster()
    await cluster.start_daemon()
    cluster.add_set("web", 1, without("instanceType"))
    (name,) = await cluster.until_running(1)
    await cluster.until_synchronized(name, "MachineAPI")
    assert cluster.instance_of(name).type == "m6g.large"
    assert cluster.api.get(AWS_MACHINES, name)["spec"]["instanceType"] == "m6g.large"
    assert cluster.ec2.sent("describe_instance_types") == [{"InstanceTypes": ["m6g.large"]}]


async def test_new_machines_get_the_cluster_label_and_one_that_names_an_instance_does_not(cluster):
    machine_set = manifests.machine_set("web", 1, provider())
    del machine_set["spec"]["selector"]["matchLabels"][manifests.CLUSTER_LABEL]
    del machine_set["spec"]["template"]["metadata"]["labels"][manifests.CLUSTER_LABEL]
    await cluster.start_daemon()
    cluster.api.create(SETS, machine_set)
    cluster.api.create(MACHINES, manifests.machine("a", provider()) | {"metadata": {"name": "a"}})
    for name in await cluster.until_running(2):
        assert cluster.machine(name)["metadata"]["labels"][manifests.CLUSTER_LABEL] == "demo"
        assert cluster.instance_of(name).tags["kubernetes.io/cluster/demo"] == "owned"
    copy = manifests.machine("copy", provider(), providerID="aws:///us-east-1a/i-0123456789abcdef0")
    cluster.api.create(MACHINES, copy | {"metadata": {"name": "copy"}})
    await cluster.until_findings("InvalidSpec")
    await cluster.until_calls("describe_instances", 3)
    assert manifests.CLUSTER_LABEL not in cluster.machine("copy")["metadata"].get("labels", {})
    assert {
        event["involvedObject"]["name"] for event in cluster.api.events if event["reason"] == "InvalidSpec"
    } <= {"copy"}


async def test_a_crds_defaults_do_not_make_a_mirror_anew(cluster):
    name = await cluster.set_up_mirrored_set()
    added = {"hostAffinity": "default", "instanceMetadataOptions": {"httpProtocolIpv6": "disabled"}}
    (template,) = cluster.names(TEMPLATES)
    before = [
        cluster.edit(name, AWS_MACHINES, **added),
        cluster.edit(template, TEMPLATES, template={"spec": added}),
    ]
    cluster.annotate(name, "note", "new")
    cluster.annotate("web", "note", "new", SETS)
    await cluster.start_daemon()
    await cluster.until(lambda: "note" in str(cluster.api.get(CAPI_MACHINES, name)), "the mirror to follow")
    await cluster.wait(5)
    after = cluster.api.all(AWS_MACHINES) + cluster.api.all(TEMPLATES)
    assert [(obj["metadata"]["uid"], obj["spec"]) for obj in after] == [
        (obj["metadata"]["uid"], obj["spec"]) for obj in before
    ]
    selector = "machine.openshift.io/cluster-api-cluster=demo,machine.openshift.io/cluster-api-machineset=web"
    assert cluster.api.get(SETS, "web")["status"]["labelSelector"] == selector
