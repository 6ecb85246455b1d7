"""A rollout and `status --nodes` agree on whether a Node of a paused pool is updating."""

import pytest

from projections.status.node_updates import node_updates
from tests.world import World, host_name

NODES = {
    "done": ({}, "Paused"),
    "done with its image": ({"more": {"currentImage": "one", "desiredImage": "one"}}, "Paused"),
    "another config": ({"desired": "v2"}, "Updating"),
    "another image": ({"more": {"currentImage": "one", "desiredImage": "two"}}, "Updating"),
    "working": ({"state": "Working"}, "Updating"),
    "rebooting": ({"state": "Rebooting"}, "Updating"),
}


@pytest.mark.parametrize(("annotations", "step"), NODES.values(), ids=NODES)
@pytest.mark.parametrize("number", [1, 9], ids=["old", "new"])
def test_a_swap_waits_while_the_old_or_the_new_node_is_updating(annotations, step, number):
    world, node = World(), host_name(f"10.0.0.{number}")
    world.rolling("web", "a")
    world.pool("worker", target="v2", paused=True)
    world.member(host_name("10.0.0.1"), "worker")
    world.set("web", rollout={"isAuto": True})
    world.replacement("web-new", 9, "web")
    world.member(host_name("10.0.0.9"), "worker")
    world.member(node, "worker", **annotations)
    (row,) = (row for row in node_updates(world.fleet, world.fleet.pools["worker"]) if row.name == node)
    assert row.step == step
    may_swap = "SwapMachines" in world.fleet.sets["web"].requests
    assert may_swap == (step == "Paused")
