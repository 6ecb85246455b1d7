"""A Machine from its creation to its deletion."""

import subprocess

from engine.sandbox.kube import MACHINES, NODES
from engine.sandbox.waiting import until
from tests.e2e.driver import (
    BUDGETS,
    DAEMON_SETS,
    condition,
    instance_of,
    name_of,
    node_of,
    phase,
)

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


def test_hooks_hold_the_drain_and_then_the_termination(cluster):
    cluster.manage()
    cluster.add_machine("db", lifecycleHooks={"preDrain": HOOK, "preTerminate": HOOK})
    node = node_of(cluster.until_phase("db", "Running"))
    cluster.edit("db", {"metadata": {"finalizers": ["machine.machine.openshift.io", "example.com/other"]}})
    cluster.delete("db")
    cluster.until_state("Deleting.PreDrainHooks")
    assert cluster.until_condition("db", "Drainable", "etcd-operator")["reason"] == "HookPresent"
    assert "unschedulable" not in cluster.node(node)["spec"]

    cluster.edit("db", {"spec": {"lifecycleHooks": {"preDrain": None}}})
    cluster.until_condition("db", "Drained", "finished")
    cluster.until_state("Deleting.PreTerminateHooks")
    assert cluster.ec2.count("TerminateInstances") == 0

    cluster.edit("db", {"spec": {"lifecycleHooks": {"preTerminate": None}}})
    until(
        lambda: cluster.machine("db")["metadata"]["finalizers"] == ["example.com/other"],
        "our finalizer to go",
    )
    assert cluster.ec2.living() == [] and cluster.node(node) is None


def test_drain_leaves_mirror_and_daemon_pods_and_outlasts_an_unreachable_node(cluster):
    cluster.manage()
    cluster.add_machine("a")
    node = node_of(cluster.until_phase("a", "Running"))
    template = {
        "metadata": {"labels": {"a": "b"}},
        "spec": {"containers": [{"name": "main", "image": "none"}]},
    }
    spec = {"selector": {"matchLabels": {"a": "b"}}, "template": template}
    uid = cluster.kube.create(DAEMON_SETS, {"metadata": {"name": "agent"}, "spec": spec})["metadata"]["uid"]
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": "agent", "uid": uid, "controller": True}
    cluster.add_pod("agent", node, ownerReferences=[owner])
    cluster.add_pod("static", node, annotations={"kubernetes.io/config.mirror": "x"})
    cluster.add_pod("app", node)
    cluster.sandbox.kubelets.frozen.add(node)
    cluster.until_state("Running.NotReady")

    cluster.delete("a")
    cluster.until_nothing_is_left()
    assert cluster.pod("app")["metadata"]["deletionGracePeriodSeconds"] == 1
    assert "deletionTimestamp" not in cluster.pod("agent")["metadata"] | cluster.pod("static")["metadata"]


def test_control_plane_machines_deleted_together_drain_one_at_a_time(cluster):
    cluster.sandbox.kubelets.node_labels = {"node-role.kubernetes.io/master": ""}
    cluster.manage()
    for name in ("master-0", "master-1"):
        cluster.add_machine(name, lifecycleHooks={"preTerminate": HOOK})
    cluster.until_running(2)
    cluster.kube.delete(MACHINES)
    cluster.until_state("Deleting.PreTerminateHooks")
    (cordoned,) = [name_of(node) for node in cluster.kube.list(NODES) if node["spec"].get("unschedulable")]
    first, second = sorted(cluster.machines(), key=lambda machine: node_of(machine) != cordoned)
    cluster.until_condition(name_of(second), "Drained", f"Control-plane Node {cordoned} is cordoned")
    assert "unschedulable" not in cluster.node(node_of(second))["spec"]
    for machine in (first, second):
        cluster.edit(name_of(machine), {"spec": {"lifecycleHooks": None}})
    cluster.until_nothing_is_left()


def test_a_machine_that_never_joined_is_deleted_without_a_drain(cluster):
    cluster.sandbox.kubelets.join = False
    cluster.manage()
    cluster.add_machine("lost", lifecycleHooks={"preDrain": HOOK})
    cluster.until_phase("lost", "Provisioned")
    cluster.delete("lost")
    cluster.until_nothing_is_left()
    assert "Deleting.Draining" not in cluster.daemon.read("replay", "lost", "-o", "json")


def test_an_instance_terminated_from_outside_fails_its_machine_and_is_not_replaced(cluster):
    cluster.manage()
    cluster.add_set("web", 1)
    (machine,) = cluster.until_running(1)
    cluster.ec2.terminate([instance_of(machine)])
    failed = cluster.until_phase(name_of(machine), "Failed")
    assert failed["status"]["errorMessage"].startswith("can't find created instance")
    assert condition(failed, "InstanceExists")["reason"] == "InstanceMissing"
    assert cluster.ec2.count("RunInstances") == 1
    cluster.scale("web", 0)
    cluster.until_nothing_is_left()


def test_with_its_log_lost_it_adopts_what_runs(cluster):
    cluster.manage()
    cluster.add_set("web", 2)
    cluster.until_state("Running.Ready", 2)
    before = cluster.until_running(2)
    assert cluster.daemon.stop() == 0
    assert cluster.records()[-1]["type"] == "RunStopped"

    # One as an installer leaves it: the instance runs, and the Machine knows nothing of it.
    bare = name_of(before[0])
    cluster.edit(bare, {"spec": {"providerID": None}, "metadata": {"finalizers": None}})
    blank = dict.fromkeys(["phase", "addresses", "nodeRef", "providerStatus"])
    cluster.kube.patch(f"{MACHINES}/{bare}/status", {"status": blank})
    cluster.daemon = cluster.another_daemon()
    cluster.manage()
    after = cluster.until_running(2)
    assert list(map(instance_of, after)) == list(map(instance_of, before))
    assert after[0]["metadata"]["finalizers"] and cluster.ec2.count("RunInstances") == 2
    cluster.scale("web", 0)
    cluster.until_nothing_is_left()


def test_a_copied_manifest_cannot_take_or_terminate_the_original_instance(cluster):
    cluster.manage()
    cluster.add_machine("original")
    original = cluster.until_phase("original", "Running")
    cluster.add_machine("copy", providerID=original["spec"]["providerID"])
    assert "belongs to Machine original" in cluster.until_phase("copy", "Failed")["status"]["errorMessage"]
    restored = {key: original["status"][key] for key in ("providerStatus", "nodeRef", "addresses")}
    cluster.kube.patch(f"{MACHINES}/copy/status", {"status": restored})
    cluster.delete("copy")
    cluster.until_gone("copy")
    assert cluster.ec2.count("TerminateInstances") == 0
    assert phase(cluster.machine("original")) == "Running"
    assert "unschedulable" not in cluster.node(node_of(original))["spec"]


def test_a_second_instance_with_a_node_of_its_own_is_not_ended_undrained(cluster):
    cluster.sandbox.approver.enabled = True  # as the stock one would, which lets the double join
    cluster.manage("--ec2-poll", "1s")
    cluster.add_machine("a")
    own = node_of(cluster.until_phase("a", "Running"))
    (first,) = cluster.ec2.living()
    tags = [{"Key": key, "Value": value} for key, value in first.tags.items()]
    (double,) = cluster.account.ec2.run_instances(
        ImageId=cluster.account.image,
        MinCount=1,
        MaxCount=1,
        SubnetId=cluster.account.subnets[first.zone],
        UserData=first.user_data,
        TagSpecifications=[{"ResourceType": "instance", "Tags": tags}],
    )["Instances"]
    (other,) = until(lambda: set(map(name_of, cluster.kube.list(NODES))) - {own}, "the second Node")
    cluster.add_pod("app", other, labels={"app": "held"})
    (finding,) = cluster.until_findings("OrphanInstance")
    assert finding["name"] == double["InstanceId"]

    cluster.add_budget("app", {"app": "held"})
    cluster.delete("a")
    cluster.until_condition("a", "Drained", "default/app")
    assert cluster.ec2.count("TerminateInstances") == 0 and cluster.pod("app")
    cluster.kube.delete(f"{BUDGETS}/app")
    cluster.until_nothing_is_left()
