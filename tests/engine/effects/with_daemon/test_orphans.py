"""Beside the stock controllers, the daemon asks EC2 again before it calls an instance an orphan."""

import pytest

from engine.sandbox.kube import NODES


@pytest.mark.parametrize("is_terminated", [True, False])
async def test_the_instance_of_a_machine_that_another_controller_removed(cluster, is_terminated):
    cluster.duties = ("csrs",)
    cluster.add_running_machine("a")
    await cluster.start_daemon()
    instance = cluster.instance_of("a")
    await cluster.until(lambda: instance.id in cluster.fleet.instances, "the first poll")
    await cluster.until_calls("describe_instances", 2)
    await cluster.wait(2)  # of virtual time, so that the next poll is far off
    if is_terminated:
        cluster.ec2.end(instance)
    cluster.delete(instance.host, NODES)
    cluster.edit_metadata("a", finalizers=None)
    cluster.delete("a")
    accused = []

    def has_looked_again():
        accused.extend(finding.name for finding in cluster.findings() if finding.code == "OrphanInstance")
        return not cluster.fleet.machines and not cluster.fleet.instances.released

    await cluster.until(has_looked_again, "the second look", within=3)
    assert set(accused) == (set() if is_terminated else {instance.id})
