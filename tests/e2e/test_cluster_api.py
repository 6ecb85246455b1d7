"""Cluster API objects under the duty `machines`."""

from engine.sandbox import capi_manifests
from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, SETS, TEMPLATES
from engine.sandbox.waiting import until
from tests.e2e.driver import CAPI_LEASES, condition, each_capi_version, name_of, node_of, phase

HOOK = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/backup"


def running(cluster, count):
    cluster.until_ready(count)
    until(lambda: list(map(phase, cluster.kube.list(CAPI_MACHINES))) == ["Running"] * count, "their phase")
    return cluster.kube.list(CAPI_MACHINES)


@each_capi_version
def test_a_set_is_launched_linked_drained_and_deleted(cluster, capi_version):
    kube = cluster.kube
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.stage.apply_capi_set("web", 2)
    kept, marked = running(cluster, 2)
    until(lambda: kube.get(f"{CAPI_SETS}/web")["status"].get("readyReplicas") == 2, "the set's counts")
    aws = until(
        lambda: (found := kube.get(f"{AWS_MACHINES}/{name_of(kept)}"))["status"].get("ready") and found,
        "ready",
    )
    assert (
        aws["spec"]["providerID"]
        == kept["spec"]["providerID"]
        == cluster.node(node_of(kept))["spec"]["providerID"]
    )
    assert aws["metadata"]["ownerReferences"][0]["uid"] == kept["metadata"]["uid"]
    assert condition(aws, "InstanceReady")["status"] == "True"
    if capi_version == "v1beta1":
        assert kept["status"]["infrastructureReady"]
    else:
        assert kept["status"]["initialization"]["infrastructureProvisioned"]
    assert {host.user_data for host in cluster.ec2.living()} == {b'{"ignition": {"version": "3.2.0"}}'}
    assert kube.list(MACHINES) == kube.list(SETS) == []

    cluster.add_pod("app", node_of(marked))
    marks = {"cluster.x-k8s.io/delete-machine": "", HOOK: "storage"}
    kube.patch(f"{CAPI_MACHINES}/{name_of(marked)}", {"metadata": {"annotations": marks}})
    kube.patch(f"{CAPI_SETS}/web/scale", {"spec": {"replicas": 1}})
    cluster.until_state("Deleting.PreTerminateHooks")
    assert cluster.pod("app") is None and len(cluster.ec2.living()) == 2
    kube.patch(f"{CAPI_MACHINES}/{name_of(marked)}", {"metadata": {"annotations": {HOOK: None}}})
    assert name_of(running(cluster, 1)[0]) == name_of(kept)

    kube.delete(f"{CAPI_SETS}/web")
    cluster.until_nothing_is_left()


def test_the_stock_cluster_api_controllers_keep_their_duties(cluster):
    for lease, duty in (
        ("controller-leader-elect-capa", "machines"),
        ("cluster-capi-operator-leader", "sync"),
    ):
        spec = {
            "holderIdentity": "stock",
            "leaseDurationSeconds": 2**30,
            "renewTime": "2026-01-01T00:00:00.000000Z",
        }
        cluster.kube.create(CAPI_LEASES, {"metadata": {"name": lease}, "spec": spec})
        done = cluster.daemon.command("run", "--manage", duty, "--listen", cluster.daemon.address)
        assert done.returncode == 2 and f"The duty {duty} is refused" in done.stderr and lease in done.stderr


def test_an_elastic_ip_address_is_associated_and_released_with_the_overlays_permissions(cluster):
    kube, ec2 = cluster.kube, cluster.account.ec2
    cluster.ec2.iam.deny("sandbox-from-secret", "ec2:*Address*")
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    fields = {"publicIP": True, "elasticIpPool": {}, "capacityReservationPreference": "None"}
    kube.create(TEMPLATES, capi_manifests.template("web", cluster.account.image, **fields))
    kube.create(CAPI_SETS, capi_manifests.machine_set("web", 1, kube.capi_version))
    (machine,) = running(cluster, 1)

    def associated():
        return [
            address["InstanceId"]
            for address in ec2.describe_addresses()["Addresses"]
            if address.get("InstanceId")
        ]

    assert until(associated, "an address") == [machine["spec"]["providerID"].rpartition("/")[2]]
    kube.delete(f"{CAPI_SETS}/web")
    cluster.until_nothing_is_left()
    assert ec2.describe_addresses()["Addresses"] == []
