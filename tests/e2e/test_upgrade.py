"""A daemon of an earlier release is replaced in the middle of its work."""

from engine.sandbox.kube import SETS
from engine.sandbox.waiting import until
from tests.e2e.driver import BUDGETS, name_of, node_of
from tests.e2e.overlays import check_out

RELEASES = {1: "17cc217", 2: "050b61a"}  # by the format that each writes


def test_it_is_replaced_in_the_middle_of_a_launch_and_of_two_deletions(cluster, tmp_path):
    cluster.daemon.env["PYTHONPATH"] = str(check_out(RELEASES[1], tmp_path))
    cluster.manage()
    # Each of these has been read otherwise since.
    omitted = dict.fromkeys(("userDataSecret", "credentialsSecret", "instanceType", "securityGroups"))
    sparse = cluster.provider(**omitted, publicIP=True)
    for name in ("draining", "ending"):
        cluster.add_machine(name)
    cluster.add_set("web", 1, sparse)
    first, _, untouched = cluster.until_running(3)
    cluster.add_pod("app", node_of(first), labels={"app": "held"})
    cluster.add_budget("app", {"app": "held"})
    held = [cluster.ec2.hold("TerminateInstances"), cluster.ec2.hold("RunInstances", after_acting=True)]
    cluster.ec2.instances.search_lag = 600
    cluster.delete("draining")
    cluster.delete("ending")
    cluster.add_machine("launching", sparse)
    cluster.until_condition("draining", "Drained", "default/app")
    until(lambda: all(hold.reached.is_set() for hold in held), "both calls")
    cluster.daemon.kill()
    untouched = cluster.machine(untouched["metadata"]["name"])

    del cluster.daemon.env["PYTHONPATH"]
    cluster.manage()
    cluster.until_phase("launching", "Running")
    cluster.until_gone("ending")
    assert cluster.pod("app") and len(cluster.ec2.living()) == 3
    cluster.kube.delete(f"{BUDGETS}/app")
    cluster.until_gone("draining")
    assert len(cluster.ec2.hosts()) == 4 and len(cluster.ec2.living()) == 2
    assert cluster.machine(untouched["metadata"]["name"]) == untouched
    formats = [record["format"] for record in cluster.records() if record["type"] == "RunStarted"]
    assert formats[0] == 1 < formats[1]
    cluster.daemon.stop()  # an earlier release may have decided otherwise, so its log is not verified


def test_it_is_replaced_in_the_middle_of_a_rollout(cluster, tmp_path):
    """One old Machine is being drained, and the replacement of the other is on its way."""
    cluster.daemon.env["PYTHONPATH"] = str(check_out(RELEASES[2], tmp_path))
    cluster.manage()
    cluster.add_set("web", 2)
    old = cluster.until_running(2)
    for number, machine in enumerate(old):
        cluster.add_pod(f"app-{number}", node_of(machine), labels={"app": f"app-{number}"})
        cluster.add_budget(f"app-{number}", {"app": f"app-{number}"})
    template = {"spec": {"providerSpec": {"value": {"instanceType": "m7i.xlarge"}}}}
    meta = {"annotations": {"machinelog.io/rollout": "auto"}}
    cluster.kube.patch(f"{SETS}/web", {"metadata": meta, "spec": {"template": template}})
    cluster.until_state("Deleting.Draining")
    cluster.sandbox.kubelets.join = False
    cluster.kube.patch(f"{SETS}/web", {"metadata": {"annotations": {"machinelog.io/max-surge": "2"}}})
    until(lambda: len(cluster.ec2.hosts()) == 4, "the second replacement's instance")
    cluster.daemon.kill()

    del cluster.daemon.env["PYTHONPATH"]
    cluster.manage()
    cluster.sandbox.kubelets.join = True
    cluster.kube.delete(BUDGETS)
    assert cluster.daemon.command("rollout", "status", "web", "--watch").returncode == 0
    assert set(map(name_of, cluster.until_running(2))).isdisjoint(map(name_of, old))
    assert len(cluster.ec2.hosts()) == 4
    assert [record["format"] for record in cluster.records() if record["type"] == "RunStarted"] == [2, 3]
    cluster.daemon.stop()  # likewise
