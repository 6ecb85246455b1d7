"""Handlers are given requests as a stale or forged log would hold them, and do no harm."""

import asyncio

import pytest

from engine.clients.aws import Aws
from engine.clients.kube import connect
from engine.effects.context import Context, Declined, Memory
from engine.effects.dispatcher import HANDLERS
from engine.sandbox import manifests
from engine.sandbox.ec2 import REGION
from engine.sandbox.kube import CSRS, HEALTH_CHECKS, MACHINES, NAMESPACE, NODES
from engine.sources.cluster import Cluster
from engine.sources.kinds import Namespaces
from engine.sources.lookups import Lookups
from statecharts import effects as e
from statecharts.aws import Access
from statecharts.fleet import Fleet
from statecharts.views import Ref
from tests.e2e.driver import instance_of, name_of, node_of

ACCESS = Access(REGION, NAMESPACE, "aws-cloud-credentials")


def ref(each):
    return Ref(name_of(each), each["metadata"]["uid"])


def declined(cluster, effect):
    async def attempt():
        kube = await connect(str(cluster.sandbox.control_plane.daemon_kubeconfig))
        aws, facts = Aws(kube, NAMESPACE, lambda: {"ec2": cluster.ec2.url}), []
        kube.before_write = aws.before_write = lambda: pytest.fail(f"{effect} wrote something")
        context = Context(
            Cluster(kube, Namespaces(), Fleet(), facts.append), aws, Lookups(aws, facts.append), facts.append
        )
        try:
            with pytest.raises(Declined) as caught:
                await HANDLERS[type(effect)](context, effect, Memory())
        finally:
            await kube.close()
            aws.close()
        return str(caught.value)

    return asyncio.run(attempt())


def test_each_harmful_effect_is_confirmed_first(cluster):
    cluster.manage()
    machine_set = cluster.add_set("web", 2)
    first, second = cluster.until_running(2)
    cluster.daemon.stop()
    a, name = ref(first), name_of(first)
    own, other = (instance_of(first),), (instance_of(second),)
    node, other_node = (ref(cluster.node(node_of(each))) for each in (first, second))

    for effect in (
        e.Terminate(a, ACCESS, own),
        e.Drain(a, node),
        e.RemoveNode(a, ACCESS, node),
        e.Release(a, ACCESS),
    ):
        assert "is not being deleted" in declined(cluster, effect)
    assert "has a providerID" in declined(cluster, e.SetProviderId(a, ACCESS, node))
    assert "not opted in" in declined(cluster, e.RepairBootImage(ref(machine_set), ACCESS, "ami-1"))
    assert "not opted in" in declined(cluster, e.ReplaceMachines(ref(machine_set), (a,)))
    check = ref(cluster.kube.create(HEALTH_CHECKS, manifests.health_check("all")))
    assert "nothing that may be remediated" in declined(cluster, e.Remediate(check, (a,)))
    kubelets = cluster.sandbox.kubelets
    for csr, words in {
        kubelets.ask_for_client_certificate(node.name): "exists already",
        kubelets.ask_for_serving_certificate(node.name, "10.9.9.9"): "does not have 10.9.9.9",
    }.items():
        assert words in declined(cluster, e.ApproveCsr(ref(cluster.kube.get(f"{CSRS}/{csr}")), a))
    assert "a fresh list" in declined(cluster, e.ScaleDown(ref(machine_set), (a,)))
    assert "now wants 2" in declined(cluster, e.CreateMachine(ref(machine_set), "web-extra", 3))

    cluster.delete(name)
    assert "is gone" in declined(cluster, e.Terminate(Ref(name, "an-earlier-uid"), ACCESS, own))
    assert "not tagged as this Machine's" in declined(cluster, e.Terminate(a, ACCESS, other))
    assert "has not been drained" in declined(cluster, e.Terminate(a, ACCESS, own))
    assert "not this Machine's" in declined(cluster, e.Drain(a, other_node))
    assert "not this Machine's" in declined(cluster, e.RemoveNode(a, ACCESS, other_node))
    assert "is running" in declined(cluster, e.RemoveNode(a, ACCESS, node))
    assert "is running" in declined(cluster, e.Release(a, ACCESS))

    cluster.kube.patch(f"{MACHINES}/{name}/status", {"status": {"nodeRef": None}})
    assert "has not been drained" in declined(cluster, e.Terminate(a, ACCESS, own))
    assert "has not been drained" in declined(cluster, e.Terminate(a, ACCESS, own, Ref("linked", "gone")))
    cluster.kube.delete(f"{NODES}/{node.name}")
    hooks = [{"name": "hold", "owner": "test"}]
    cluster.edit(name, {"spec": {"lifecycleHooks": {"preDrain": hooks, "preTerminate": hooks}}})
    assert "preDrain hook hold" in declined(cluster, e.Drain(a, node))
    assert "preTerminate hook hold" in declined(cluster, e.Terminate(a, ACCESS, own))
    cluster.kube.patch(f"{MACHINES}/{name_of(second)}/status", {"status": {"authoritativeAPI": "Migrating"}})
    assert "not ours" in declined(cluster, e.Terminate(ref(second), ACCESS, other))
