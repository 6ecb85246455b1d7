"""OpenShift's webhooks and admission policies after a take-over, and the manual's step against them."""

import shlex

import pytest

from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES
from engine.sandbox.waiting import until
from tests.e2e.driver import authority, phase
from tests.e2e.manual import Terminal, block
from tests.sandbox import admission
from tests.sandbox.admission import strictest_policies, strictest_webhooks

LET_IN = block("Letting machinelog write Cluster API objects")
CAPI, HOOK = f"{CAPI_MACHINES}/a", "pre-drain.delete.hook.machine.cluster.x-k8s.io/backup"


@pytest.fixture
def terminal(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    return Terminal(cluster.folder, cluster.sandbox.kubectl, cluster.sandbox.control_plane.kubeconfig)


def until_refused(cluster, words):
    def named():
        return any(
            finding["code"] == "WriteRefused" and words in str(finding)
            for finding in cluster.daemon.findings()
        )

    until(named, f"a finding that names {words}")


def until_mirrored(cluster):
    provider_id = cluster.until_phase("a", "Running")["spec"]["providerID"]

    def is_mirrored():
        mirror = cluster.kube.get(CAPI)
        return mirror and (phase(mirror), mirror["spec"].get("providerID")) == ("Running", provider_id)

    until(lambda: is_mirrored() and authority(cluster.machine("a")) == "MachineAPI", "the mirror")


def test_webhooks_without_a_server_hold_a_deletion_until_they_are_deleted(cluster, terminal):
    cluster.add_machine("a")
    until_mirrored(cluster)
    with admission.installed(cluster.kube, strictest_webhooks()):
        cluster.delete("a")
        until_refused(cluster, "mutation.awsmachine.infrastructure.cluster.x-k8s.io")
        assert cluster.kube.get(CAPI)
        terminal.paste(LET_IN)
        cluster.until_nothing_is_left()
    cluster.until_findings()


def test_the_policies_hold_a_mirror_until_machinelog_is_exempt_and_then_still_hold_others(cluster, terminal):
    kube = cluster.kube
    with admission.installed(kube, strictest_policies()):
        held = cluster.ec2.hold("RunInstances")
        cluster.add_machine("a")
        until(lambda: kube.get(CAPI), "a mirror with no providerID")
        held.release()
        until_refused(cluster, "cluster-api-machine-vap")
        assert "providerID" not in kube.get(CAPI)["spec"]
        terminal.paste(LET_IN)
        until_mirrored(cluster)

        cluster.edit("a", {"spec": {"providerSpec": {"value": {"instanceType": "m6i.2xlarge"}}}})
        until(
            lambda: (
                [aws_machine["spec"]["instanceType"] for aws_machine in kube.list(AWS_MACHINES)]
                == ["m6i.2xlarge"]
            ),
            "the edit",
        )
        until_mirrored(cluster)
        cluster.edit("a", {"spec": {"authoritativeAPI": "ClusterAPI"}})
        until(lambda: authority(cluster.machine("a")) == "ClusterAPI", "the migration")
        kube.patch(CAPI, {"metadata": {"annotations": {HOOK: "operator"}}})
        until(
            lambda: cluster.machine("a")["spec"].get("lifecycleHooks", {}).get("preDrain"),
            "the hook's mirror",
        )
        change = shlex.quote('{"spec": {"lifecycleHooks": null}}')
        refused = terminal.attempt(f"oc patch machines.machine.openshift.io a --type merge -p {change}")
        assert "machine-api-machine-vap" in refused.stderr
        kube.patch(CAPI, {"metadata": {"annotations": {HOOK: None}}})
        kube.delete(CAPI)
        cluster.until_nothing_is_left()
    assert cluster.ec2.count("RunInstances") == 1
    cluster.until_findings()
