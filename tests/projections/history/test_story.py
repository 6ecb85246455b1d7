"""What `replay` tells of one object, and the reasons that it gives."""

import json

import pytest

from engine.cli import replay
from statecharts.model import names
from tests.projections.history.asking import LOGS, run, together
from tests.world import World, host_name


def test_a_state_is_entered_on_the_fact_that_its_guard_read(ask):
    world, node = World([]), host_name("10.0.0.1")
    world.provisioned("web-a", 1)
    world.wait(5)
    together(
        world,
        lambda: world.node(node, instance="i-1", ip="10.0.0.1", tainted=True),
        lambda: world.csr("csr-1", serving=node),
        lambda: world.machine("web-a", phase="Provisioning"),
    )
    world.machine("web-a", deleted="now", drainTimeout=30, phase="Deleting")
    world.node(node, cordoned=True)
    world.wait(31)
    world.machine("web-a", annotations={names.DRAINED_ANNOTATION: node})
    lines = ask(world, "replay", "web-a").splitlines()
    (initializing,) = [each for each in lines if "Running.Initializing" in each]
    assert initializing.endswith(f"saw Node {node} registered, tainted")
    assert next(e for e in lines if "Deleting.Terminating" in e).endswith(
        "saw its drain end after nodeDrainTimeout"
    )


@pytest.mark.parametrize("name", [[], ["web"], None])
def test_a_log_longer_than_the_look_ahead_is_told_the_same(monkeypatch, name):
    path = LOGS / "format-1/scale.jsonl.gz"
    if name is None:  # the Machine that went last
        name = [json.loads(run("replay", "-o", "json", "-f", path).splitlines()[-1])["name"]]
    whole = run("replay", *name, "-f", path).splitlines()[1:]
    monkeypatch.setattr(replay, "LOOK_AHEAD", 25)
    assert run("replay", *name, "-f", path).splitlines()[1:] == whole and len(whole) > 20


def test_a_node_that_is_linked_late_has_its_machine_told_from_what_was_known(monkeypatch, ask):
    monkeypatch.setattr(replay, "LOOK_AHEAD", 10)
    world, node = World([]), host_name("10.0.0.1")
    world.provisioned("web-a", 1)
    for number in range(2, 12):
        world.wait(1)
        world.running(f"other-{number}", number)
    world.wait(1)
    world.machine("web-a", annotations={names.SKIP_DRAIN_ANNOTATION: ""})
    world.wait(1)
    world.node(node, instance="i-1", ip="10.0.0.1")
    story = ask(world, "replay", node)
    assert f"saw Machine annotated {names.SKIP_DRAIN_ANNOTATION}" in story
    assert f"saw Node {node} registered" in story and "Now   Running.Ready" in story
    assert "saw Machine already" not in story and "other-" not in story
    assert "saw Machine already" in ask(world, "replay", "web-a")
