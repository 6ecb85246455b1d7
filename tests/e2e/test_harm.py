"""Ordinary mistakes, after which every instance that nobody asked to end must still run."""

import threading

import pytest

from engine.sandbox import manifests
from engine.sandbox.kube import (
    AWS_MACHINES,
    CAPI_CLUSTERS,
    CAPI_MACHINES,
    CAPI_NAMESPACE,
    CAPI_SETS,
    CRDS,
    MACHINES,
    NODES,
)
from engine.sandbox.waiting import until
from tests.e2e.driver import BUDGETS, PODS, authority, name_of, node_of, phase


def test_a_node_with_a_name_of_its_own_gets_its_hooks_and_its_drain(cluster):
    def machine_with_provider_id():
        return next((each for each in cluster.machines() if each["spec"].get("providerID")), None)

    cluster.sandbox.kubelets.join = False
    cluster.manage()
    cluster.add_set("web", 1)
    machine = until(machine_with_provider_id, "a providerID")
    name = name_of(machine)
    cluster.edit(name, {"spec": {"lifecycleHooks": {"preDrain": [{"name": "backup", "owner": "storage"}]}}})
    cluster.kube.create(
        NODES, {"metadata": {"name": "own"}, "spec": {"providerID": machine["spec"]["providerID"]}}
    )
    spec = {
        "nodeName": "own",
        "containers": [{"name": "main", "image": "none"}],
        "terminationGracePeriodSeconds": 0,
    }
    cluster.kube.create(PODS, {"metadata": {"name": "app"}, "spec": spec})
    cluster.scale("web", 2)
    until(lambda: list(map(phase, cluster.machines())) == ["Provisioned"] * 2, "a second Machine")
    cluster.scale("web", 1)
    until(lambda: list(map(name_of, cluster.machines())) == [name], "the one without a Node to go")

    cluster.scale("web", 0)
    cluster.until_state("Deleting.PreDrainHooks")
    assert (
        cluster.pod("app")
        and len(cluster.ec2.living()) == 1
        and "nodeRef" not in cluster.machine(name)["status"]
    )
    cluster.edit(name, {"spec": {"lifecycleHooks": None}})
    cluster.until_nothing_is_left()
    assert cluster.pod("app") is None


def test_another_clusters_exported_machines_take_nothing(cluster):
    def apply_export(name, names_it):
        tags = [{"Key": "Name", "Value": name}, {"Key": "kubernetes.io/cluster/other", "Value": "owned"}]
        (instance,) = cluster.account.ec2.run_instances(
            ImageId=cluster.account.image,
            MinCount=1,
            MaxCount=1,
            ClientToken=name,
            SubnetId=cluster.account.subnets[manifests.ZONES[0]],
            TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
        )["Instances"]
        spec = {"providerID": f"aws:///{manifests.ZONES[0]}/{instance['InstanceId']}"} if names_it else {}
        made = manifests.machine(name, cluster.provider(), **spec)
        made["metadata"] |= {
            "labels": {manifests.CLUSTER_LABEL: "other"},
            "finalizers": ["machine.machine.openshift.io"],
        }
        cluster.kube.create(MACHINES, made)

    cluster.sandbox.kubelets.join = False
    cluster.manage("--ec2-poll", "1s")
    for name, names_it in {"by-id": True, "by-name": False}.items():
        apply_export(name, names_it)
        assert "belongs to the cluster other" in cluster.until_phase(name, "Failed")["status"]["errorMessage"]
        cluster.delete(name)
        cluster.until_gone(name)
    assert len(cluster.ec2.living()) == 2 and cluster.daemon.findings() == []
    assert [cluster.ec2.count(each) for each in ("RunInstances", "TerminateInstances", "CreateTags")] == [
        0
    ] * 3


@pytest.fixture
def mirrored(cluster):
    cluster.sandbox.install_capi_cluster()
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.add_machine("lone")
    machines = cluster.until_running(2)
    until(lambda: all(authority(each) for each in cluster.machines()), "the mirrors")
    return machines


def assert_untouched(cluster, machines):
    assert [(each["metadata"]["uid"], phase(each)) for each in cluster.machines()] == [
        (each["metadata"]["uid"], "Running") for each in machines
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


@pytest.mark.parametrize("cascade", ["Background", "Foreground"])
def test_mirrors_that_go_with_their_cluster_take_nothing_with_them(cluster, mirrored, cascade):
    cluster.kube.delete(f"{CAPI_CLUSTERS}/demo", propagationPolicy=cascade)
    until(lambda: not cluster.kube.list(CAPI_CLUSTERS), "the Cluster to go")
    until(
        lambda: not any(map(cluster.kube.list, (CAPI_SETS, CAPI_MACHINES, AWS_MACHINES))), "the mirrors to go"
    )
    assert_untouched(cluster, mirrored)


def test_a_pod_that_keeps_coming_back_is_evicted_once_and_the_drain_ends(cluster):
    def keep_recreating():
        while not stop.wait(0.02):
            if not cluster.pod("stubborn"):
                cluster.kube.create(PODS, {"metadata": {"name": "stubborn"}, "spec": spec})

    cluster.manage()
    cluster.add_machine("a")
    node, stop = node_of(cluster.until_phase("a", "Running")), threading.Event()
    spec = {
        "nodeName": node,
        "containers": [{"name": "c", "image": "none"}],
        "tolerations": [{"operator": "Exists"}],
    }
    (thread := threading.Thread(target=keep_recreating)).start()
    try:
        until(lambda: cluster.pod("stubborn"), "the pod")
        cluster.delete("a")
        cluster.until_nothing_is_left()
    finally:
        stop.set()
        thread.join()
    assert sum("/eviction" in each["requestURI"] for each in cluster.writes()) == 1


def test_a_drain_ends_with_its_instance_though_the_node_says_ready(cluster):
    cluster.manage("--ec2-poll", "1s")
    cluster.add_machine("a")
    cluster.add_pod("app", node_of(cluster.until_phase("a", "Running")), labels={"app": "held"})
    cluster.add_budget("app", {"app": "held"})
    cluster.delete("a")
    cluster.until_condition("a", "Drained", "default/app")
    with cluster.sandbox.playing:  # so that nothing marks the Node
        cluster.ec2.terminate([host.id for host in cluster.ec2.living()])
        cluster.until_nothing_is_left()
    assert cluster.kube.get(f"{BUDGETS}/app")


def test_a_cluster_api_drain_honours_labels_rules_and_volumes(cluster):
    version, kube = "cluster.x-k8s.io/v1beta1", cluster.kube
    rules = f"/apis/{version}/namespaces/{CAPI_NAMESPACE}/machinedrainrules"
    kube.create(CRDS, manifests.loose_crd(version, "MachineDrainRule", "Namespaced"))
    until(lambda: kube.get(rules), "the CRD")
    home = {"matchLabels": {"kubernetes.io/metadata.name": "default"}}
    last = {
        "drain": {"behavior": "Drain", "order": 9},
        "pods": [{"selector": {"matchLabels": {"a": "last"}}, "namespaceSelector": home}],
    }
    elsewhere = {"drain": {"behavior": "Skip"}, "machines": [{"selector": {"matchLabels": {"no": "such"}}}]}
    for name, spec in {"last": last, "elsewhere": elsewhere}.items():
        kube.create(
            rules,
            {"apiVersion": version, "kind": "MachineDrainRule", "metadata": {"name": name}, "spec": spec},
        )
    try:
        cluster.sandbox.install_capi_cluster()
        cluster.manage()
        cluster.stage.apply_capi_set("web", 1)
        cluster.stage.until_ready(1)
        (node,) = map(name_of, kube.list(NODES))
        label = "cluster.x-k8s.io/drain"
        pods = {
            "plain": {},
            "skipped": {label: "skip"},
            "job": {label: "wait-completed"},
            "last": {"a": "last"},
        }
        for name, labels in pods.items():
            cluster.add_pod(name, node, labels=labels)
        volume = {"name": "kubernetes.io/csi/ebs.csi.aws.com^vol-1", "devicePath": ""}
        kube.patch(f"{NODES}/{node}/status", {"status": {"volumesAttached": [volume]}})

        kube.delete(f"{CAPI_SETS}/web")
        cluster.until_said("Waiting for pods to complete, as they ask: default/job")
        until(
            lambda: list(map(name_of, kube.list(PODS))) == ["job", "last", "skipped"], "the plain pod to go"
        )
        kube.patch(f"{PODS}/job/status", {"status": {"phase": "Succeeded"}})
        until(lambda: "vol-1" in str(kube.list(CAPI_MACHINES)[0]["status"]), "the wait for the volume")
        assert list(map(name_of, kube.list(PODS))) == ["job", "skipped"] and len(cluster.ec2.living()) == 1
        kube.patch(f"{NODES}/{node}/status", {"status": {"volumesAttached": None}})
        cluster.until_nothing_is_left()
    finally:
        kube.delete(rules)
