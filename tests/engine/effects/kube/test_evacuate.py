from statecharts.model.effects import Evacuate
from tests.engine.effects.cluster import ACCESS, ref
from tests.simulation.checks import is_deleted

ROLE = "machine.openshift.io/cluster-api-machine-role"


async def test_only_a_worker_on_a_spot_instance_is_deleted(cluster):
    machine, instance, _ = cluster.add_running_machine("a")
    effect = Evacuate(ACCESS, (ref(machine),))
    assert "no living worker on a spot instance" in await cluster.handler.declined(effect)
    instance.spot = True
    cluster.edit_metadata("a", labels={ROLE: "master"})
    assert "no living worker on a spot instance" in await cluster.handler.declined(effect)
    cluster.edit_metadata("a", labels={ROLE: "worker"})
    await cluster.handler.done(effect)
    assert is_deleted(cluster.machine("a"))
