import json

from tests.world import World, host_name


def test_stats(ask):
    world = World([])
    world.running("old", 99)
    for number in range(1, 21):
        world.provisioned(f"m{number}", number, of="ab"[number % 2])
        world.wait(10 * number)
        world.node(host_name(f"10.0.0.{number}"), instance=f"i-{number}", ip=f"10.0.0.{number}")
    world.node(host_name("10.0.0.1"), ready=False)
    world.wait(5)
    world.node(host_name("10.0.0.1"), ready=True)
    world.node(host_name("10.0.0.2"), tainted=True)
    world.wait(5)
    world.node(host_name("10.0.0.2"), tainted=False)
    since = world.fleet.seq + 1
    world.machine("old", deleted="now")
    world.wait(42)
    world.machine("old", drained="now")
    world.machine("bad", phase="Failed", errorReason="InvalidConfiguration")
    found = json.loads(ask(world, "stats", "--by", "set", "-o", "json"))
    assert found["joins"] == {"count": 20, "p50": 100, "p95": 190, "max": 200}
    assert found["drains"] == {"count": 1, "p50": 42, "p95": 42, "max": 42}
    assert found["states"]["Running.NotReady"]["max"] == 5
    assert found["failures"] == [{"stage": "Machine", "cause": "InvalidConfiguration", "count": 1}]
    assert {each["name"]: each["joins"]["max"] for each in found["groups"]} == {
        None: None,
        "a": 200,
        "b": 190,
    }
    later = json.loads(ask(world, "stats", "--since", since, "-o", "json"))
    assert (later["joins"]["count"], later["drains"]["count"]) == (0, 1)
