"""A set that cannot create Machines waits for something only while it is short of them."""

import pytest

from statecharts.charts.rollout_steps import Rollout
from statecharts.model import names
from statecharts.policies import scaling
from tests.world import World


@pytest.mark.parametrize(("replicas", "waits"), [(1, False), (2, True)])
def test_a_replacement_counts_before_its_mirror_has_joined_the_set(replicas, waits):
    world = World(["rollouts"])
    unusable = {"templateAuthority": "ClusterAPI", "unconvertible": "a field has no counterpart"}
    world.set("web", replicas=replicas, wantedAuthority="MachineAPI", authority="MachineAPI", **unusable)
    world.set("capi-web", name="web", api="ClusterAPI", selector={"matchLabels": {"set": "web"}})
    world.machine("web-new", wantedAuthority="ClusterAPI", authority="ClusterAPI")
    let_in = {"labels": {"set": "web"}, "annotations": {names.REPLACES_ANNOTATION: "a"}}
    owner = {"kind": "MachineSet", "name": "web", "uid": "capi-web"}
    world.machine("capi-new", name="web-new", api="ClusterAPI", owner=owner, **let_in)
    machine_set = world.fleet.sets["web"]
    assert [swap.step for swap in Rollout.of(world.fleet, machine_set).swaps] == ["Joining"]
    assert bool(scaling.waits_for(world.fleet, machine_set)) == waits
