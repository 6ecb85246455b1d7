from engine.sandbox.kube import NODES
from statecharts.model.effects import SetProviderId
from tests.engine.effects.cluster import ACCESS, ref
from tests.simulation.hosts import TAINT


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
