"""MachineHealthChecks."""

from engine.sandbox import manifests
from engine.sandbox.kube import CRDS, NAMESPACE
from engine.sandbox.waiting import until
from tests.e2e.driver import condition, name_of, node_of
from tests.sandbox.objects import HEALTH_CHECKS, health_check

QUICK = [{"type": "Ready", "status": "Unknown", "timeout": "1s"}]


def add_check(cluster, **spec):
    cluster.kube.create(HEALTH_CHECKS, health_check("all", unhealthyConditions=QUICK, **spec))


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
    restricted = f'machinelog_health_check_restricted{{name="{name_of(check)}"}}'
    assert cluster.metric(restricted) == 1
    assert not any("deletionTimestamp" in machine["metadata"] for machine in cluster.machines())

    frozen.remove(node_of(second))
    cluster.until_gone(name_of(first))
    assert name_of(second) in map(name_of, cluster.until_running(3))
    assert cluster.metric(restricted) == 0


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
