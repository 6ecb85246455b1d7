"""MachineSets: victims, adoption, counts, and sets that are broken or not ours."""

from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES, SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import name_of


def test_the_marked_machine_goes_first_and_a_deleted_one_is_replaced(cluster):
    cluster.manage()
    cluster.add_set("web", 3)
    first, second, marked = map(name_of, cluster.until_running(3))
    cluster.edit(marked, {"metadata": {"annotations": {"machine.openshift.io/delete-machine": "true"}}})
    cluster.scale("web", 2)
    assert list(map(name_of, cluster.until_running(2))) == [first, second]

    cluster.delete(first)
    cluster.until_gone(first)
    assert second in map(name_of, cluster.until_running(2))
    cluster.kube.delete(f"{SETS}/web")  # the garbage collector takes its Machines
    cluster.until_nothing_is_left()


def test_a_set_adopts_counts_and_tells_the_autoscaler_its_size(cluster):
    cluster.manage()
    wanted = manifests.machine_set("web", 2, cluster.provider(), minReadySeconds=2)
    stray = manifests.machine("stray", cluster.provider())
    stray["metadata"]["labels"] = wanted["spec"]["selector"]["matchLabels"]
    cluster.kube.create(MACHINES, stray)
    uid = cluster.kube.create(SETS, wanted)["metadata"]["uid"]
    machines = cluster.until_running(2)
    assert "stray" in map(name_of, machines)
    assert [each["metadata"]["ownerReferences"][0]["uid"] for each in machines] == [uid, uid]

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


def test_one_bad_set_is_set_aside_by_field_and_the_others_are_served(cluster):
    cluster.add_set("bad", 2, cluster.provider(tags=[{"name": "ssd", "value": False}]))
    cluster.add_set("good", 1, cluster.provider(colour="blue"))
    cluster.manage()
    (machine,) = cluster.until_running(1)
    assert name_of(machine).startswith("good-")
    bad, good = cluster.daemon.status()["machineSets"]
    assert "providerSpec.value.tags[0].value" in bad["problem"] and good["problem"] is None
    assert "tags[0].value" in until(lambda: cluster.events("FailedValidate"), "an Event")[0]["message"]
    assert "colour is unknown" in until(lambda: cluster.events("IgnoredFields"), "an Event")[0]["message"]


def test_what_cluster_api_is_authoritative_for_is_left_alone(cluster):
    theirs = cluster.add_machine("theirs", authoritativeAPI="ClusterAPI")
    their_set = cluster.add_set("their-set", 2, authoritativeAPI="ClusterAPI")
    cluster.add_machine("ours")
    cluster.daemon.start("--manage", "machines,csrs")
    cluster.until_phase("ours", "Running")
    for before, now in ((theirs, cluster.machine("theirs")), (their_set, cluster.machine_set("their-set"))):
        assert now["spec"] == before["spec"] and "finalizers" not in now["metadata"]
        assert now["status"]["authoritativeAPI"] == "ClusterAPI" and "phase" not in now["status"]
    assert len(cluster.machines()) == 2 and len(cluster.ec2.hosts()) == 1
    assert [each["authority"] for each in cluster.daemon.status()["machines"]] == ["MachineAPI", "ClusterAPI"]
