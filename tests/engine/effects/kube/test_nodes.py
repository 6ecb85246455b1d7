"""Labelling a Node, and removing it."""

from engine.sandbox.kube import NODES
from statecharts.model.effects import LabelNode, RemoveNode, SetProviderId
from statecharts.model.views import Ref, Taint
from tests.engine.effects.cluster import ACCESS, ref
from tests.simulation.hosts import TAINT


async def test_labels_annotations_and_taints_are_added_to_those_of_others(cluster):
    theirs = {"key": "theirs", "effect": "NoExecute"}
    node = cluster.add_node("n", cluster.add_instance("a"), taints=[theirs])
    cluster.edit_metadata("n", NODES, labels={"theirs": "kept"})
    wanted = {"tier": "db"}, {"note": "x"}, (Taint("dedicated", "NoSchedule", "db"),)
    assert "is gone" in await cluster.handler.declined(LabelNode(Ref("n", "an-earlier-uid"), *wanted))
    for _ in range(2):
        await cluster.handler.done(LabelNode(ref(node), *wanted))
    node = cluster.node("n")
    assert node["metadata"]["labels"] == {"theirs": "kept", "tier": "db"}
    assert node["metadata"]["annotations"] == {"note": "x"}
    assert node["spec"]["taints"] == [theirs, {"key": "dedicated", "effect": "NoSchedule", "value": "db"}]


async def test_only_a_deleted_machines_own_node_is_removed_and_only_once_its_instance_ends(cluster):
    (machine, instance, node), (_, other_instance, other) = map(cluster.add_running_machine, "ab")
    effect = RemoveNode(ref(machine), ACCESS, ref(node))
    assert "is not being deleted" in await cluster.handler.declined(effect)
    cluster.delete("a")
    assert "not this Machine's" in await cluster.handler.declined(
        RemoveNode(ref(machine), ACCESS, ref(other))
    )
    assert "is running" in await cluster.handler.declined(effect)
    cluster.ec2.end(instance)
    cluster.ec2.lists_nothing = True
    assert "is Ready, though EC2 does not list" in await cluster.handler.declined(effect)
    cluster.ec2.lists_nothing = False
    await cluster.handler.done(effect)
    assert cluster.names(NODES) == [other_instance.host]


async def test_only_an_empty_provider_id_is_filled_in_and_only_with_a_running_instance(cluster):
    machine, instance = cluster.add_provisioned_machine("a")
    effect = SetProviderId(
        ref(machine), ACCESS, ref(cluster.add_node(instance.host, instance, taints=[TAINT]))
    )
    assert "has a providerID" in await cluster.handler.declined(effect)
    cluster.edit(instance.host, NODES, providerID=None)
    instance.state = "stopped"
    assert "is stopped" in await cluster.handler.declined(effect)
    instance.state = "running"
    await cluster.handler.done(effect)
    assert cluster.node(instance.host)["spec"] == {"providerID": instance.provider_id, "taints": [TAINT]}
