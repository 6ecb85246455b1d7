"""Which Nodes are cordoned, and which pods are evicted."""

from engine.effects.context import Done, Memory
from engine.sandbox.kube import NODES
from statecharts.model.effects import Drain
from tests.engine.effects.cluster import HOOKS, ref
from tests.simulation.hosts import PODS


def request(cluster, name="a"):
    machine, _, node = cluster.add_running_machine(name)
    cluster.delete(name)
    return Drain(ref(machine), ref(node))


def receipt(cluster):
    return cluster.machine("a")["metadata"].get("annotations", {}).get("machinelog.io/drained")


async def test_only_a_deleted_machines_own_node_is_drained_and_only_after_its_hooks(cluster):
    (machine, _, node), (_, _, other) = map(cluster.add_running_machine, "ab")
    effect = Drain(ref(machine), ref(node))
    assert "is not being deleted" in await cluster.handler.declined(effect)
    cluster.edit("a", lifecycleHooks={"preDrain": HOOKS})
    cluster.delete("a")
    assert "preDrain hook backup" in await cluster.handler.declined(effect)
    cluster.edit("a", lifecycleHooks={"preDrain": None, "preTerminate": HOOKS})
    assert "not this Machine's" in await cluster.handler.declined(Drain(ref(machine), ref(other)))
    await cluster.handler.done(effect)
    assert cluster.is_cordoned(effect.node.name) and receipt(cluster) == effect.node.uid


async def test_a_budget_holds_the_drain_and_is_named(cluster):
    effect, memory = request(cluster), Memory()
    cluster.add_pod("db", effect.node.name, labels={"budget": ""})
    cluster.add_pod("web", effect.node.name)
    cluster.add_pod("elsewhere", "another-node")
    blocked = await cluster.handler.not_yet(effect, memory)
    assert blocked.code == "DrainBlocked" and "default/db" in str(blocked)
    assert cluster.names(PODS) == ["db", "elsewhere"] and receipt(cluster) is None
    cluster.edit_metadata("db", PODS, labels=None)
    assert isinstance(await cluster.handler.outcome(effect, memory), Done)
    assert cluster.names(PODS) == ["elsewhere"] and receipt(cluster) == effect.node.uid


async def test_a_pod_that_comes_back_is_evicted_once_and_the_drain_ends(cluster):
    effect, memory = request(cluster), Memory()
    tolerant = {"tolerations": [{"operator": "Exists"}]}
    cluster.add_pod("stubborn", effect.node.name, tolerant)
    await cluster.handler.not_yet(effect, memory)
    assert cluster.names(PODS) == []
    cluster.add_pod("stubborn", effect.node.name, tolerant)
    await cluster.handler.done(effect, memory)
    assert cluster.names(PODS) == ["stubborn"]


async def test_a_pod_that_has_just_taken_the_name_on_another_node_is_not_evicted(cluster):
    effect, handle = request(cluster), cluster.api.handle
    cluster.add_pod("db-0", effect.node.name)

    def move_it_first(method, path, *more):
        if path.endswith("/eviction"):
            cluster.delete("db-0", PODS)
            cluster.add_pod("db-0", "another-node")
        return handle(method, path, *more)

    cluster.api.handle = move_it_first
    assert isinstance(await cluster.handler.outcome(effect), Done)
    assert [pod["spec"]["nodeName"] for pod in cluster.api.all(PODS)] == ["another-node"]


async def test_only_one_control_plane_node_is_cordoned_at_a_time(cluster):
    first, second = request(cluster, "a"), request(cluster, "b")
    for drain in (first, second):
        cluster.edit_metadata(drain.node.name, NODES, labels={"node-role.kubernetes.io/master": ""})
    await cluster.handler.done(first)
    assert f"Control-plane Node {first.node.name} is cordoned" in str(await cluster.handler.not_yet(second))
    assert not cluster.is_cordoned(second.node.name)
    cluster.delete(first.node.name, NODES)
    await cluster.handler.done(second)
    assert cluster.is_cordoned(second.node.name)


async def test_a_pod_that_cannot_be_read_is_never_passed_over(cluster):
    effect = request(cluster)
    cluster.add_pod("odd", effect.node.name, {"nodeSelector": ["a"]})
    assert "Pod odd: spec.nodeSelector" in str(await cluster.handler.not_yet(effect))
    bad_status = {"conditions": [{"type": "Ready", "lastTransitionTime": "9999-01-01T00:00:00Z"}]}
    cluster.api.patch(PODS, "odd", {"spec": {"nodeSelector": None}, "status": bad_status})
    assert isinstance(await cluster.handler.outcome(effect), Done) and cluster.names(PODS) == []
