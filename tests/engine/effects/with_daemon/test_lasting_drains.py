"""The daemon looks at the pods of a drain that lasts, whoever runs it."""

from unittest import mock

import msgspec

from engine.sandbox.kube import NODES
from projections.findings import drains
from projections.findings.diagnosis import not_checked
from statecharts.state import snapshot

MCO = "machineconfiguration.openshift.io/"
BUDGETS = "/apis/policy/v1/poddisruptionbudgets"
AUTOSCALERS = "/apis/autoscaling.openshift.io/v1beta1/namespaces/openshift-machine-api/machineautoscalers"


async def start_a_drain(cluster):
    node = cluster.add_running_machine("a")[2]["metadata"]["name"]
    cluster.add_pod("db-0", node, {"containers": [{"args": ["hunter2"]}]}, labels={"budget": "db"})
    budget = {"metadata": {"name": "db"}, "spec": {"maxUnavailable": 0, "selector": {}}}
    cluster.api.create("/apis/policy/v1/namespaces/default/poddisruptionbudgets", budget)
    await cluster.start_daemon()
    cluster.annotate(node, MCO + "desiredDrain", "drain-new", NODES)
    return node


def end_the_drain(cluster, node):
    cluster.annotate(node, MCO + "lastAppliedDrain", "drain-new", NODES)


async def test_only_a_drain_that_lasts_costs_calls(cluster):
    def asked():
        return [each for each in handle.call_args_list if each.args[1].endswith(("pods", "budgets"))]

    with mock.patch.object(cluster.api, "handle", wraps=cluster.api.handle) as handle:
        node = await start_a_drain(cluster)
        await cluster.wait(170)
        assert not asked()
        (blocker,) = await cluster.until(lambda: drains.blockers(cluster.fleet, node), "the blocker")
        assert asked() and "default/db-0" in blocker.words and blocker.is_lasting
    assert b"hunter2" not in msgspec.json.encode(snapshot.state_of(cluster.fleet))
    end_the_drain(cluster, node)
    await cluster.until(lambda: not cluster.fleet.drains, "the drain to be forgotten")


async def test_a_daemon_without_the_permissions_says_so_and_has_no_finding(cluster):
    def gaps():
        return "; ".join(not_checked(cluster.fleet))

    cluster.api.forbidden |= {BUDGETS, AUTOSCALERS}
    node = await start_a_drain(cluster)
    await cluster.until(lambda: "1 draining Node (the API server answered 403" in gaps(), "the gap")
    assert "MachineAutoscalers (Cannot watch" in gaps() and cluster.fleet.can_decide
    assert not cluster.findings()
    cluster.api.forbidden.clear()
    await cluster.until(lambda: drains.blockers(cluster.fleet, node) and not gaps(), "it to recover")
