"""A daemon of an earlier release is replaced in the middle of its work."""

import pytest

from engine.sandbox.waiting import until
from tests.e2e.driver import BUDGETS, node_of
from tests.e2e.overlays import check_out

RELEASES = {1: "17cc217"}  # by the format that each writes


@pytest.mark.parametrize("format", RELEASES)
def test_it_is_replaced_in_the_middle_of_a_launch_and_of_two_deletions(cluster, tmp_path, format):
    cluster.daemon.env["PYTHONPATH"] = str(check_out(RELEASES[format], tmp_path))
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
    cluster.ec2.search_lag = 600
    cluster.delete("draining")
    cluster.delete("ending")
    cluster.add_machine("launching", sparse)
    cluster.until_condition("draining", "Drained", "default/app")
    until(lambda: all(each.reached.is_set() for each in held), "both calls")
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
    formats = [each["format"] for each in cluster.records() if each["type"] == "RunStarted"]
    assert formats[0] == format < formats[1]
    cluster.daemon.stop()  # an earlier release may have decided otherwise, so its log is not verified
