"""A CSR is judged again on fresh reads."""

from engine.sandbox.kube import CSRS, NODES
from statecharts.model.effects import ApproveCsr
from tests.engine.effects.cluster import condition, ref


def request(cluster, machine, node, ip=None):
    return ApproveCsr(ref(cluster.api.get(CSRS, cluster.hosts.ask(node, ip))), ref(machine))


async def assert_approves(cluster, effect):
    await cluster.handler.done(effect)
    assert condition(cluster.api.get(CSRS, effect.csr.name), "Approved")["status"] == "True"


async def test_a_serving_certificate_may_name_only_the_machines_addresses(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    effect = request(cluster, machine, instance.host, "10.9.9.9")
    assert "does not have 10.9.9.9" in await cluster.handler.declined(effect)
    added = {"type": "InternalIP", "address": "10.9.9.9"}
    cluster.edit_status("a", addresses=[*machine["status"]["addresses"], added])
    await assert_approves(cluster, effect)
    assert "decided" in await cluster.handler.declined(effect)


async def test_a_client_certificate_is_only_for_a_node_that_does_not_exist(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    effect = request(cluster, machine, instance.host)
    assert "exists already" in await cluster.handler.declined(effect)
    cluster.delete(instance.host, NODES)
    cluster.edit_status("a", nodeRef=None)
    await assert_approves(cluster, effect)
