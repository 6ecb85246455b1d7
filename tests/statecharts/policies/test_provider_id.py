"""A providerID is set only once. Each case breaks one of the conditions for filling it in."""

import pytest

from tests.world import World, addresses

NAME = "ip-10-0-0-1.example.com"


@pytest.mark.parametrize(
    ("scene", "is_asked"),
    [
        (lambda world: None, True),
        (lambda world: world.node(NAME, instance="i-1"), False),
        (lambda world: world.node(NAME, tainted=False), False),
        (lambda world: world.node(NAME, deleted="now"), False),
        (lambda world: world.machine("a", deleted="now"), False),
        (lambda world: world.machine("a", addresses=addresses("10.0.0.1")), False),
        (lambda world: world.machine("b", phase="Provisioned", addresses=addresses("10.0.0.1")), False),
        (lambda world: world.node("other", instance="i-1"), False),
        (lambda world: world.instance("i-1", state="stopped"), False),
        (lambda world: world.instance("i-1", tags={"Name": "a"}), False),
        (lambda world: world.instance("i-1", internalIps=["10.0.0.2"]), False),
    ],
)
def test_a_provider_id_is_filled_in_only_when_all_agrees(scene, is_asked):
    world = World()
    world.vpc("example.com")
    world.provisioned("a", 1, addresses=addresses("10.0.0.1", NAME))
    world.node(NAME, ip="10.0.0.1", tainted=True)
    scene(world)
    assert ("SetProviderId" in world.fleet.machines["a"].requests) == is_asked
