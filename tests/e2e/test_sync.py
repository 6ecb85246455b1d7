"""The duty `sync`."""

import pytest

from engine.demo.double_machine import double_machine
from engine.demo.undeletable_machine import leftover, undeletable_machine
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS, TEMPLATES
from engine.sandbox.waiting import until
from tests.e2e.driver import authority, commands, condition, each_capi_version, name_of, phase

PAUSED = "cluster.x-k8s.io/paused"


@pytest.fixture
def mirrored(cluster):
    """A Machine API set with one Machine, whose name it gives."""
    cluster.sandbox.install_capi_cluster()
    cluster.manage("--ec2-poll", "1s")
    cluster.add_set("web", 1)
    (machine,) = cluster.until_running(1)
    until(lambda: list(map(phase, cluster.kube.list(CAPI_MACHINES))) == ["Running"], "the mirror's phase")
    until(lambda: authority(cluster.machine(name_of(machine))) == "MachineAPI", "it to be in sync")
    return name_of(machine)


def migrate(cluster, path, api):
    cluster.kube.patch(path, {"spec": {"authoritativeAPI": api}})
    until(lambda: authority(cluster.kube.get(path)) == api, f"{path} to pass to {api}")


def is_paused(cluster, path):
    return PAUSED in cluster.kube.get(path)["metadata"].get("annotations", {})


@each_capi_version
def test_the_double_machine_story(cluster):
    cluster.sandbox.install_capi_cluster()
    double_machine(cluster.stage)
    (mirror,), (real,) = cluster.machines(), cluster.kube.list(CAPI_MACHINES)
    assert name_of(mirror) == name_of(real) and mirror["spec"]["providerID"] == real["spec"]["providerID"]
    assert cluster.ec2.count("RunInstances") == 1 and condition(mirror, "Paused")["status"] == "True"
    until(lambda: cluster.machine_set("web")["status"].get("readyReplicas") == 1, "the mirror's replicas")

    stray = cluster.kube.create(MACHINES, leftover(cluster.provider(), cluster.machine_set("web")))
    (finding,) = cluster.until_findings("StrayMirror")
    assert finding["name"] == name_of(stray) and len(cluster.kube.list(CAPI_MACHINES)) == 1
    for command in commands(finding["confirm"] + finding["fix"]):
        cluster.paste(command)
    cluster.until_gone(name_of(stray))
    assert cluster.ec2.count("RunInstances") == 1


@each_capi_version
def test_the_undeletable_machine_story(cluster):
    cluster.sandbox.install_capi_cluster()
    undeletable_machine(cluster.stage)
    told = cluster.stage.console.file.getvalue()
    assert (
        "SyncFailed" in told and "'web-2bc'" in told and "'web-2b'" in told and "There are 0 Machines" in told
    )
    assert "no Cluster API Machine is there to end it" in told
    assert cluster.ec2.count("RunInstances") == 0
    assert cluster.kube.list(CAPI_SETS) == cluster.kube.list(TEMPLATES) == []


def test_mirrors_follow_edits_rest_when_settled_and_go_with_their_source(cluster, mirrored):
    kube = cluster.kube
    cluster.crash_and_restart("--ec2-poll", "1s")
    assert all(
        is_paused(cluster, path)
        for path in (f"{CAPI_SETS}/web", f"{CAPI_MACHINES}/{mirrored}", f"{AWS_MACHINES}/{mirrored}")
    )
    (before,) = kube.list(TEMPLATES)
    bigger = {"providerSpec": {"value": {"instanceType": "m6i.2xlarge"}}}
    kube.patch(f"{SETS}/web", {"spec": {"template": {"spec": bigger}}})
    cluster.edit(mirrored, {"spec": bigger})

    def types():
        found = [template["spec"]["template"] for template in kube.list(TEMPLATES)] + kube.list(AWS_MACHINES)
        return [raw["spec"]["instanceType"] for raw in found]

    until(lambda: types() == ["m6i.2xlarge"] * 2, "a new template and a new AWSMachine")
    assert kube.get(f"{CAPI_SETS}/web")["spec"]["template"]["spec"]["infrastructureRef"]["name"] != name_of(
        before
    )
    until(
        lambda: (
            (found := cluster.machine(mirrored))["status"]["synchronizedGeneration"]
            == found["metadata"]["generation"]
        ),
        "sync",
    )

    cluster.until_calls("DescribeInstances", 2)
    settled = len(cluster.writes())
    cluster.crash_and_restart("--ec2-poll", "1s")
    cluster.until_calls("DescribeInstances", 3)
    assert {write["objectRef"]["resource"] for write in cluster.writes()[settled:]} == {"leases"}
    assert cluster.ec2.count("TerminateInstances") == 0 and cluster.daemon.findings() == []

    kube.delete(f"{SETS}/web")
    cluster.until_nothing_is_left()
    assert kube.list(SETS) == kube.list(CAPI_SETS) == kube.list(TEMPLATES) == []


@each_capi_version
def test_authority_passes_both_ways_and_no_instance_is_touched(cluster, mirrored):
    kube = cluster.kube
    migrate(cluster, f"{SETS}/web", "ClusterAPI")
    migrate(cluster, f"{MACHINES}/{mirrored}", "ClusterAPI")
    assert not is_paused(cluster, f"{CAPI_SETS}/web") and not is_paused(cluster, f"{AWS_MACHINES}/{mirrored}")
    kube.patch(f"{CAPI_SETS}/web/scale", {"spec": {"replicas": 2}})
    names = list(map(name_of, cluster.until_running(2)))
    assert cluster.machine_set("web")["spec"]["replicas"] == 2
    for path in (f"{SETS}/web", *(f"{MACHINES}/{name}" for name in names)):
        migrate(cluster, path, "MachineAPI")
    assert list(map(name_of, cluster.until_running(2))) == names
    assert (cluster.ec2.count("RunInstances"), cluster.ec2.count("TerminateInstances")) == (2, 0)

    kube.delete(f"{CAPI_SETS}/web")  # the mirror
    cluster.until_nothing_is_left()


def test_deleting_a_mirror_set_leaves_the_instances_alone(cluster, mirrored):
    migrate(cluster, f"{SETS}/web", "ClusterAPI")
    migrate(cluster, f"{MACHINES}/{mirrored}", "ClusterAPI")
    cluster.kube.delete(f"{SETS}/web")
    cluster.until_gone(mirrored)
    cluster.until_ready(1)
    (left,) = cluster.kube.list(CAPI_MACHINES)
    assert name_of(left) == mirrored and left["metadata"]["finalizers"] == ["machine.cluster.x-k8s.io"]
    assert cluster.ec2.count("TerminateInstances") == 0 and not is_paused(
        cluster, f"{CAPI_MACHINES}/{mirrored}"
    )
