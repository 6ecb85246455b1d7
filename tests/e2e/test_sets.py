"""MachineSets: adoption and counts."""

from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES, SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import name_of


def test_a_set_adopts_counts_and_tells_the_autoscaler_its_size(cluster):
    cluster.manage()
    wanted = manifests.machine_set("web", 2, cluster.provider(), minReadySeconds=2)
    stray = manifests.machine("stray", cluster.provider())
    stray["metadata"]["labels"] = wanted["spec"]["selector"]["matchLabels"]
    cluster.kube.create(MACHINES, stray)
    uid = cluster.kube.create(SETS, wanted)["metadata"]["uid"]
    machines = cluster.until_running(2)
    assert "stray" in map(name_of, machines)
    assert [machine["metadata"]["ownerReferences"][0]["uid"] for machine in machines] == [uid, uid]

    until(lambda: cluster.machine_set("web")["status"].get("availableReplicas") == 2, "minReadySeconds")
    found = cluster.machine_set("web")
    counts = {key: found["status"][key] for key in ("replicas", "readyReplicas", "fullyLabeledReplicas")}
    assert set(counts.values()) == {2} and found["status"]["observedGeneration"] == 1
    assert found["metadata"]["annotations"] == {
        "machine.openshift.io/vCPU": "4",
        "machine.openshift.io/memoryMb": "16384",
        "machine.openshift.io/GPU": "0",
        "capacity.cluster-autoscaler.kubernetes.io/labels": "kubernetes.io/arch=amd64",
    }
