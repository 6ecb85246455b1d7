"""MachineHealthChecks."""

from engine.sandbox import manifests
from engine.sandbox.kube import CRDS, HEALTH_CHECKS, NAMESPACE
from engine.sandbox.waiting import until
from tests.e2e.driver import condition, name_of, node_of

QUICK = [{"type": "Ready", "status": "Unknown", "timeout": "1s"}]


def add_check(cluster, **spec):
    cluster.kube.create(HEALTH_CHECKS, manifests.health_check("all", unhealthyConditions=QUICK, **spec))


def test_unhealthy_machines_are_replaced_within_max_unhealthy(cluster):
    cluster.manage()
    cluster.add_set("web", 3)
    first, second, _ = cluster.until_running(3)
    frozen = cluster.sandbox.kubelets.frozen
    frozen |= {node_of(first), node_of(second)}
    cluster.until_state("Running.NotReady", 2)
    add_check(cluster, maxUnhealthy=1)
    until(lambda: cluster.events("RemediationRestricted"), "the restriction")
    check = until(lambda: (found := cluster.kube.list(HEALTH_CHECKS)[0]).get("status") and found, "a status")
    assert (check["status"]["expectedMachines"], check["status"]["currentHealthy"]) == (3, 1)
    assert condition(check, "RemediationAllowed")["reason"] == "TooManyUnhealthy"
    assert not any("deletionTimestamp" in each["metadata"] for each in cluster.machines())

    frozen.remove(node_of(second))
    cluster.until_gone(name_of(first))
    assert name_of(second) in map(name_of, cluster.until_running(3))


def test_a_template_hands_the_machine_to_another_remediator(cluster):
    cluster.daemon.env |= cluster.sandbox.env()  # a remediator's types need a rule of their own
    root = f"/apis/reboot.test/v1/namespaces/{NAMESPACE}"
    for kind in ("Reboot", "RebootTemplate"):
        cluster.kube.create(CRDS, manifests.loose_crd("reboot.test/v1", kind, "Namespaced"))
    cluster.manage()
    cluster.add_set("web", 1)
    (machine,) = cluster.until_running(1)
    template = {"apiVersion": "reboot.test/v1", "kind": "RebootTemplate"}
    body = {"metadata": {"name": "hard"}, "spec": {"template": {"spec": {"force": True}}}}
    cluster.kube.create(f"{root}/reboottemplates", template | body)
    add_check(cluster, remediationTemplate=template | {"name": "hard"})
    cluster.sandbox.kubelets.frozen.add(node_of(machine))
    (made,) = until(lambda: cluster.kube.list(f"{root}/reboots"), "a Reboot")
    assert (name_of(made), made["spec"]) == (name_of(machine), {"force": True})
    cluster.sandbox.kubelets.frozen.clear()
    until(lambda: not cluster.kube.list(f"{root}/reboots"), "the Reboot to go")
    assert list(map(name_of, cluster.machines())) == [name_of(machine)]


def test_a_check_on_a_set_that_cannot_launch_makes_no_loop(cluster):
    add_check(cluster)
    cluster.manage()
    cluster.ec2.fail("RunInstances", "InvalidBlockDeviceMapping")
    cluster.add_set("web", 1)
    until(lambda: condition(cluster.machine_set("web"), "CreationAllowed"), "the set to back off")
    assert "InvalidBlockDeviceMapping" in condition(cluster.machine_set("web"), "CreationAllowed")["message"]
    (finding,) = cluster.until_findings("MachineFailed")
    assert finding["kind"] == "MachineSet" and "InvalidBlockDeviceMapping" in finding["cause"]
    assert sum(each.get("effect", {}).get("type") == "CreateMachine" for each in cluster.records()) <= 3


def test_a_set_keeps_the_finding_of_a_machine_that_a_check_removed(cluster):
    cluster.sandbox.kubelets.join = False
    add_check(cluster, nodeStartupTimeout="3s")
    cluster.manage()
    cluster.add_set("web", 1)
    (finding,) = cluster.until_findings("JoinStalled")
    assert finding["kind"] == "MachineSet" and any("rhcos-9.6" in line for line in finding["evidence"])
    until(lambda: condition(cluster.machine_set("web"), "NodesJoin"), "the condition")
    cluster.kube.delete(f"{HEALTH_CHECKS}/all")
    cluster.sandbox.kubelets.join = True
    cluster.until_running(1)
    cluster.until_findings()


def test_a_node_dated_far_ahead_is_set_aside_and_the_rest_carry_on(cluster):
    add_check(cluster)
    cluster.manage()
    cluster.add_set("web", 1)
    node = node_of(cluster.until_running(1)[0])
    far = {"type": "Ready", "status": "False", "lastTransitionTime": "9999-12-31T23:59:59Z"}
    cluster.kube.patch(f"/api/v1/nodes/{node}/status", {"status": {"conditions": [far]}})
    (finding,) = cluster.until_findings("InvalidSpec")
    assert finding["name"] == node and "status.conditions[0]: its lastTransitionTime" in finding["cause"]
    cluster.crash_and_restart()
    assert cluster.metric('machinelog_set_aside{kind="Node"}') == 1
    cluster.scale("web", 2)
    cluster.until_running(2)
    cluster.scale("web", 0)
    cluster.until_nothing_is_left()
