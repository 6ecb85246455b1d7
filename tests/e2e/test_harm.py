"""The API server and the garbage collector sweep objects away, and every instance must still run."""

import pytest

from engine.sandbox.kube import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, CRDS, SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import authority, name_of, phase


@pytest.fixture
def mirrored(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.add_machine("lone")
    machines = cluster.until_running(2)
    until(lambda: all(authority(machine) for machine in cluster.machines()), "the mirrors")
    return machines


def assert_untouched(cluster, machines):
    assert [(machine["metadata"]["uid"], phase(machine)) for machine in cluster.machines()] == [
        (machine["metadata"]["uid"], "Running") for machine in machines
    ]
    assert len(cluster.ec2.living()) == len(cluster.ec2.hosts()) == 2 and cluster.machine_set("web")


def test_mirrors_that_go_with_their_crd_take_nothing_with_them(cluster, mirrored):
    path = f"{CRDS}/machines.cluster.x-k8s.io"
    crd, cluster.expects_refusals = cluster.kube.get(path), True
    try:
        cluster.kube.delete(path)
        until(lambda: not cluster.kube.get(path), "the CRD to go")
        assert_untouched(cluster, mirrored)
        cluster.delete("lone")
        until(
            lambda: len(cluster.ec2.living()) == 1 and not cluster.machine("lone"), "a deletion to work still"
        )
    finally:
        if not cluster.kube.get(path):
            cluster.kube.create(CRDS, {"metadata": {"name": name_of(crd)}, "spec": crd["spec"]})
            until(lambda: cluster.kube.get(CAPI_MACHINES), "the CRD to be back")
            cluster.sandbox.control_plane.restart_controller_manager()


def test_mirrors_that_go_with_their_cluster_take_nothing_with_them(cluster, mirrored):
    cluster.kube.delete(f"{CAPI_CLUSTERS}/demo", propagationPolicy="Foreground")
    until(lambda: not cluster.kube.list(CAPI_CLUSTERS), "the Cluster to go")
    until(
        lambda: not any(map(cluster.kube.list, (CAPI_SETS, CAPI_MACHINES, AWS_MACHINES))), "the mirrors to go"
    )
    assert_untouched(cluster, mirrored)


def test_a_set_that_orphans_its_machines_orphans_their_mirrors_too(cluster, mirrored):
    cluster.kube.delete(f"{SETS}/web", propagationPolicy="Orphan")
    until(lambda: not cluster.kube.list(SETS) + cluster.kube.list(CAPI_SETS), "both sets to go")
    left = [machine["metadata"] for machine in cluster.machines() + cluster.kube.list(CAPI_MACHINES)]
    assert len(left) == 4 and not any("deletionTimestamp" in meta for meta in left)
    assert "MachineSet" not in [owner["kind"] for meta in left for owner in meta.get("ownerReferences", [])]
    assert len(cluster.ec2.living()) == 2
