"""What users of the Cluster API rely on, under each of its versions."""

import pytest

from engine.sandbox import capi_manifests
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, NODES, SETS, TEMPLATES
from tests.engine.effects.cluster import condition
from tests.simulation.checks import name_of
from tests.simulation.hosts import PODS

ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"
each_version = pytest.mark.parametrize("version", capi_manifests.VERSIONS)


async def running(cluster, version="v1beta2"):
    """The one Machine of the set web, and the name of its Node."""
    cluster.api.capi_version = version
    cluster.install_capi_cluster()
    cluster.add_capi_set("web", 1)
    await cluster.start_daemon()
    (name,) = await cluster.until_running(1, CAPI_MACHINES)
    return name, cluster.instance_of(name).host


def change_template(cluster, metadata=None, **spec):
    cluster.edit("web", CAPI_SETS, template={"metadata": metadata or {}, "spec": spec})


def timeout(version, name, seconds):
    return {name: f"{seconds}s"} if version == "v1beta1" else {"deletion": {f"{name}Seconds": seconds}}


def verdicts(found, *types):
    return [(condition(found, type).get("status"), condition(found, type).get("reason")) for type in types]


async def test_a_running_machine_and_its_set_have_the_conditions_of_v1beta2(cluster):
    name, node = await running(cluster)
    await cluster.wait(5)
    machine, machine_set = cluster.api.get(CAPI_MACHINES, name), cluster.api.get(CAPI_SETS, "web")
    assert verdicts(machine, "Ready", "Available", "NodeReady", "InfrastructureReady", "Deleting") == [
        ("True", "Ready"),
        ("True", "Available"),
        ("True", "NodeReady"),
        ("True", "Ready"),
        ("False", "NotDeleting"),
    ]
    assert machine["status"]["nodeRef"] == {"name": node}
    assert machine["status"]["initialization"]["infrastructureProvisioned"]
    assert verdicts(machine_set, "ScalingUp", "MachinesReady") == [
        ("False", "NotScalingUp"),
        ("True", "Ready"),
    ]
    assert machine_set["status"]["availableReplicas"] == 1


async def test_a_readiness_gate_keeps_a_machine_from_being_ready(cluster):
    name, _ = await running(cluster)
    change_template(cluster, readinessGates=[{"conditionType": "Licensed"}])

    def ready():
        return cluster.api.get(CAPI_SETS, "web")["status"]["readyReplicas"]

    await cluster.until(lambda: ready() == 0, "no ready replica")
    conditions = cluster.api.get(CAPI_MACHINES, name)["status"]["conditions"]
    gate = {"type": "Licensed", "status": "True", "reason": "Paid", "message": ""}
    cluster.edit_status(name, CAPI_MACHINES, conditions=[*conditions, gate])
    await cluster.until(lambda: ready() == 1, "a ready replica")


async def test_labels_pass_from_the_set_to_the_node_and_are_taken_back(cluster):
    name, node = await running(cluster)
    cluster.edit_metadata(name, CAPI_MACHINES, labels={"own": "machine"})
    cluster.edit_metadata(node, NODES, labels={"theirs": "node"})
    change_template(cluster, {"labels": {"team": "shop"}, "annotations": {"note": "hello"}})
    objects = [(CAPI_MACHINES, name), (AWS_MACHINES, name), (NODES, node)]

    def marks():
        metas = [cluster.api.get(*obj)["metadata"] for obj in objects]
        return [(meta["labels"].get("team"), meta.get("annotations", {}).get("note")) for meta in metas]

    await cluster.until(lambda: marks() == [("shop", "hello")] * 3, "the label and the annotation")
    change_template(cluster, {"labels": {"team": None}, "annotations": {"note": None}})
    await cluster.until(lambda: marks() == [(None, None)] * 3, "their removal")
    labels = cluster.node(node)["metadata"]["labels"]
    assert (labels["own"], labels["theirs"]) == ("machine", "node")
    assert cluster.names(CAPI_MACHINES) == [name]


async def test_a_taint_is_restored_while_the_template_has_it(cluster):
    _, node = await running(cluster)
    theirs = {"key": "theirs", "effect": "NoSchedule"}
    change_template(cluster, taints=[{"key": "gpu", "effect": "NoSchedule", "propagation": "Always"}])

    def keys():
        return sorted(taint["key"] for taint in cluster.node(node)["spec"].get("taints", []))

    await cluster.until(lambda: keys() == ["gpu"], "the taint")
    cluster.edit(node, NODES, taints=[theirs])
    await cluster.until(lambda: keys() == ["gpu", "theirs"], "the taint to return")
    change_template(cluster, taints=None)
    await cluster.until(lambda: keys() == ["theirs"], "the taint to go")


@each_version
async def test_a_timeout_set_on_the_template_frees_a_stuck_drain(cluster, version):
    name, node = await running(cluster, version)
    instance = cluster.instance_of(name)
    # The judge lets an instance end under a pod only if it has tolerations.
    cluster.add_pod("held", node, {"tolerations": []}, labels={"budget": ""})
    cluster.edit("web", CAPI_SETS, replicas=0)
    await cluster.wait(200)
    change_template(cluster, **timeout(version, "nodeDrainTimeout", 400))
    await cluster.wait(100)
    await cluster.start_daemon()  # the timeout runs from the start of the drain, even so
    await cluster.wait(80)
    assert instance.state == "running"
    assert "its nodeDrainTimeout is up" in str(cluster.api.get(CAPI_MACHINES, name)["status"])
    await cluster.until(lambda: instance.state != "running", "the end of the instance", within=60)
    await cluster.wait(6)
    assert [event["type"] for event in cluster.api.events if event["reason"] == "DrainTimedOut"] == [
        "Warning"
    ]
    assert cluster.api.get(PODS, "held")


@each_version
@pytest.mark.parametrize("end", ["detached", "timeout"])
async def test_a_deletion_waits_for_volumes(cluster, version, end):
    name, node = await running(cluster, version)
    instance, spec = cluster.instance_of(name), {"nodeName": node, "source": {"persistentVolumeName": "data"}}
    cluster.api.create(ATTACHMENTS, {"metadata": {"name": "a"}, "spec": spec, "status": {"attached": True}})
    cluster.edit("web", CAPI_SETS, replicas=0)
    await cluster.wait(120)
    assert instance.state == "running"
    assert "Waiting for volumes to be detached: data" in str(cluster.api.get(CAPI_MACHINES, name)["status"])
    if end == "detached":
        cluster.delete("a", ATTACHMENTS)
    else:
        change_template(cluster, **timeout(version, "nodeVolumeDetachTimeout", 60))
    await cluster.until(lambda: instance.state != "running", "the end of the instance", within=30)


@each_version
async def test_a_machine_deployments_set_is_served_as_its_controller_asks(cluster, version):
    cluster.api.capi_version = version
    cluster.install_capi_cluster()
    home = CAPI_SETS.replace("machinesets", "machinedeployments")
    deployment = {"apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "MachineDeployment"}
    made = cluster.api.create(home, deployment | {"metadata": {"name": "md"}})
    owners = [deployment | {"name": "md", "uid": made["metadata"]["uid"], "controller": True}]
    machine_set = capi_manifests.machine_set("web", 2)
    machine_set["metadata"]["ownerReferences"] = owners
    cluster.api.create(TEMPLATES, capi_manifests.template("web", "ami-1"))
    cluster.api.create(CAPI_SETS, machine_set)
    await cluster.start_daemon()
    first, second = await cluster.until_running(2, CAPI_MACHINES)
    cluster.annotate("web", "cluster.x-k8s.io/disable-machine-create", "true", CAPI_SETS)
    await cluster.wait(1)
    cluster.delete(first, CAPI_MACHINES)
    await cluster.until_gone(first, CAPI_MACHINES)
    await cluster.wait(1000)
    assert cluster.names(CAPI_MACHINES) == [second] and cluster.findings() == []
    assert cluster.api.get(home, "md") == made
    assert cluster.api.get(CAPI_SETS, "web")["metadata"]["ownerReferences"] == owners


async def test_a_set_with_a_mistyped_cluster_launches_nothing(cluster):
    cluster.install_capi_cluster()
    cluster.add_capi_set("web", 1)
    cluster.edit("web", CAPI_SETS, clusterName="dmeo", template={"spec": {"clusterName": "dmeo"}})
    await cluster.start_daemon()
    (finding,) = await cluster.until_findings("InvalidSpec")
    await cluster.wait(60)
    assert "there is no Cluster dmeo" in finding.cause and cluster.names(CAPI_MACHINES) == []
    cluster.edit("web", CAPI_SETS, template={"spec": {"clusterName": "demo"}})
    await cluster.wait(60)
    assert "differs from its template" in cluster.findings()[0].cause
    cluster.edit("web", CAPI_SETS, clusterName="demo")
    await cluster.until_running(1, CAPI_MACHINES)


async def test_an_upgrade_of_the_cluster_api_changes_no_machine(cluster):
    name, _ = await running(cluster, "v1beta1")
    cluster.add_set("old", 1)
    await cluster.until_running(2, CAPI_MACHINES)
    await cluster.until_synchronized("old", "MachineAPI", SETS)
    await cluster.wait(10)
    before, instances = cluster.transitions(), cluster.ec2.writes()
    cluster.api.upgrade_capi()
    await cluster.until(
        lambda: condition(cluster.api.get(CAPI_MACHINES, name), "Available"), "a new condition"
    )
    await cluster.wait(60)
    assert {
        transition for transition in cluster.transitions() - before if transition[0] == "machine"
    } == set()
    assert cluster.ec2.writes() == instances and cluster.findings() == []
    assert condition(cluster.machine(name_of(*cluster.api.all(MACHINES))), "Synchronized")["status"] == "True"
