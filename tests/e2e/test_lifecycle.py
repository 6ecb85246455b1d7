"""A Machine from its creation to its deletion."""

import subprocess

from engine.sandbox.kube import MACHINES, NODES
from engine.sandbox.waiting import until
from tests.e2e.driver import (
    BUDGETS,
    PODS,
    condition,
    instance_of,
    name_of,
    node_of,
)
from tests.sandbox.objects import DAEMON_SETS

HOOK = [{"name": "backup", "owner": "etcd-operator"}]


def test_zero_three_one_zero_with_a_budget_holding_the_drain(cluster):
    cluster.manage()
    cluster.add_set("web", 0)
    cluster.scale("web", 3)
    cluster.until_running(3)
    until(lambda: cluster.machine_set("web")["status"].get("availableReplicas") == 3, "the set's counts")
    cluster.scale("web", 1)
    (last,) = cluster.until_running(1)
    assert [host.id for host in cluster.ec2.living()] == [instance_of(last)]

    cluster.add_pod("db", node_of(last), labels={"app": "db"})
    cluster.add_budget("db-budget", {"app": "db"})
    cluster.scale("web", 0)
    blocked = cluster.until_condition(name_of(last), "Drained", "db-budget")
    assert (blocked["status"], blocked["reason"]) == ("False", "DrainError")
    assert "default/db" in cluster.daemon.status()["machines"][0]["problem"]
    assert cluster.node(node_of(last))["spec"]["unschedulable"]
    assert cluster.pod("db") and cluster.ec2.living()[0].state == "running"
    until(lambda: cluster.events("DrainBlocked"), "an Event")

    cluster.kube.delete(f"{BUDGETS}/db-budget")
    cluster.until_nothing_is_left()
    assert cluster.pod("db") is None
    assert cluster.ec2.count("RunInstances") == cluster.ec2.count("TerminateInstances") == 3
    assert cluster.machine_set("web")["status"]["replicas"] == 0


def test_a_running_machine_shows_what_oc_and_the_autoscaler_read(cluster):
    cluster.manage()
    taint = {"key": "dedicated", "value": "db", "effect": "NoSchedule"}
    cluster.add_machine(
        "db", metadata={"labels": {"tier": "db"}, "annotations": {"note": "x"}}, taints=[taint]
    )
    cluster.until_state("Running.Ready")
    machine, (host,) = cluster.until_phase("db", "Running"), cluster.ec2.living()
    node_name = node_of(machine)
    assert machine["metadata"]["finalizers"] == ["machine.machine.openshift.io"]
    assert machine["metadata"]["annotations"] == {"machine.openshift.io/instance-state": "running"}
    assert {"type": "InternalIP", "address": host.ip} in machine["status"]["addresses"]
    assert {"type": "InternalDNS", "address": node_name} in machine["status"]["addresses"]
    assert machine["status"]["nodeRef"]["uid"] == cluster.node(node_name)["metadata"]["uid"]
    assert machine["status"]["providerStatus"]["conditions"][0]["reason"] == "MachineCreationSucceeded"
    for type in ("InstanceExists", "Drainable", "Terminable"):
        assert condition(machine, type)["status"] == "True"

    kubectl = [cluster.sandbox.kubectl, "--kubeconfig", cluster.sandbox.control_plane.kubeconfig]
    argv = [*kubectl, "--cache-dir", cluster.folder, "get", "machines.machine.openshift.io"]
    argv += ["-o", "wide", "--no-headers"]
    cells = subprocess.run(argv, capture_output=True, text=True, check=True).stdout.split()
    assert cells[:5] == ["db", "Running", "m6i.xlarge", "us-east-1", "us-east-1a"]
    assert cells[6:9] == [node_name, f"aws:///us-east-1a/{host.id}", "running"]

    until(lambda: cluster.node(node_name)["spec"].get("taints") == [taint], "the taint")
    node = cluster.node(node_name)["metadata"]
    assert node["labels"]["tier"] == "db"
    assert node["annotations"] == {"note": "x", "machine.openshift.io/machine": "openshift-machine-api/db"}
    assert host.id in until(lambda: cluster.events("Create"), "an Event")[0]["message"]

    # What others undo is put back, and what others add is kept.
    foreign = {"type": "Synchronized", "status": "True", "lastTransitionTime": "2026-01-01T00:00:00Z"}
    cluster.kube.patch(f"{NODES}/{node_name}", {"metadata": {"labels": {"tier": None}}})
    cluster.kube.patch(f"{MACHINES}/db/status", {"status": {"conditions": [foreign]}})
    until(lambda: "tier" in cluster.node(node_name)["metadata"]["labels"], "the label")
    until(lambda: condition(cluster.machine("db"), "InstanceExists"), "our conditions")
    assert condition(cluster.machine("db"), "Synchronized") == foreign


def test_drain_follows_its_hook_leaves_mirror_and_daemon_pods_and_outlasts_an_unreachable_node(cluster):
    cluster.manage()
    cluster.add_machine("a", lifecycleHooks={"preDrain": HOOK})
    node = node_of(cluster.until_phase("a", "Running"))
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    cluster.kube.create(DAEMON_SETS, {"metadata": {"name": "agent"}, "spec": spec})
    (agent,) = until(lambda: cluster.kube.list(f"{PODS}?fieldSelector=status.phase%3DRunning"), "its pod")
    cluster.sandbox.stop_collecting_pods()  # so that the pods show what the drain did to them
    cluster.add_pod("static", node, annotations={"kubernetes.io/config.mirror": "x"})
    cluster.add_pod("app", node)
    cluster.sandbox.kubelets.frozen.add(node)
    cluster.until_state("Running.NotReady")

    cluster.delete("a")
    assert cluster.until_condition("a", "Drainable", "etcd-operator")["reason"] == "HookPresent"
    cluster.edit("a", {"spec": {"lifecycleHooks": None}})
    cluster.until_nothing_is_left()
    assert cluster.pod("app")["metadata"]["deletionGracePeriodSeconds"] == 1
    assert (
        "deletionTimestamp" not in cluster.pod(name_of(agent))["metadata"] | cluster.pod("static")["metadata"]
    )
