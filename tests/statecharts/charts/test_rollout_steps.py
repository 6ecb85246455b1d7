"""Each swap stands at one step, which is read from the objects."""

import pytest

from statecharts.charts.rollout_steps import Rollout
from statecharts.model import names
from statecharts.model.records import PodsSeen
from statecharts.model.rollouts import PodSummary
from tests.world import World, host_name

MARKS = {names.REPLACED_BY_ANNOTATION: "web-x", names.DELETE_ANNOTATIONS[0]: "machinelog"}
NEW_NODE = host_name("10.0.0.8")


def rolling(*machines, **settings):
    world = World()
    world.rolling("web", *machines)
    world.set("web", rollout={"isAuto": True, **settings})
    return world


def steps(world):
    """They are the same with the Machines that the daemon keeps sorted, and with those sorted afresh."""
    found = []
    for read in (Rollout.for_deciding, Rollout.of):
        swaps = read(world.fleet, world.fleet.sets["web"]).swaps
        found.append([(swap.step, swap.new and swap.new.name, swap.old and swap.old.name) for swap in swaps])
    assert found[0] == found[1]
    return [" ".join(filter(None, swap)) for swap in found[0]]


def requested(world):
    return [key for key, request in world.fleet.sets["web"].requests.items() if not request.withheld]


def test_a_swap_that_goes_well():
    world = rolling("a")
    assert (steps(world), requested(world)) == (["Wanted a"], ["CreateReplacements"])
    world.replacement("web-x", 8, "web", cordoned=True)
    assert (steps(world), requested(world)) == (["Launching web-x"], [])
    world.node(NEW_NODE, cordoned=False)
    assert (steps(world), requested(world)) == (["Swapping web-x a"], ["SwapMachines"])
    world.machine("a", annotations=MARKS)
    assert (steps(world), requested(world)) == (["Marked web-x a"], ["SwapMachines"])
    world.swap("web-x", "a", "web")
    assert (steps(world), requested(world)) == (["Joined a"], [])
    world.machine("a", deleted="now")
    assert steps(world) == ["Draining a"]
    world.gone("Machine", "a")
    assert steps(world) == []


@pytest.mark.parametrize(
    ("change", "step"),
    [({"replicas": 2}, "Available"), ({"rollout": {"isAuto": True, "isPaused": True}}, "Queued")],
)
def test_a_mark_is_taken_back_if_its_swap_cannot_go_on(change, step):
    world = rolling("a")
    world.replacement("web-x", 8, "web")
    world.machine("a", annotations=MARKS)
    world.set("web", **change)
    assert (steps(world), requested(world)) == ([f"{step} web-x a", "Abandoned a"], ["UnmarkMachines"])


@pytest.mark.parametrize(
    ("with_workloads", "second"), [("", "Swapping"), ("a", "Queued"), ("b", "Queued"), ("c", "Swapping")]
)
def test_only_machines_without_workloads_go_together(with_workloads, second):
    world = rolling("a", "b", "c", maxSurge=2)
    if with_workloads:
        world.report(PodsSeen(entity=with_workloads, pods=(), summary=PodSummary(has_workloads=True)))
    world.replacement("web-x", 8, "web")
    world.replacement("web-y", 9, "web")
    assert steps(world) == ["Swapping web-x a", f"{second} web-y b"]


def test_no_swap_overtakes_one_that_has_missed_its_window():
    world = rolling("a", "b", maxSurge=2, window={"schedule": "0 0 * * *", "seconds": 600})
    world.replacement("web-x", 8, "web")
    world.wait(3600)
    world.replacement("web-y", 9, "web")
    assert (steps(world), requested(world)) == (["Late web-x a", "Available web-y b"], [])
    world.wait(23 * 3600)
    assert steps(world) == ["Swapping web-x a", "Swapping web-y b"]


def test_a_replacement_that_does_not_come_up_stays_until_it_has_failed():
    world = rolling("a")
    world.replacement("web-x", 8, "web", cordoned=True)
    world.wait(21 * 60)
    assert (steps(world), requested(world)) == (["Stalled web-x"], [])
    world.machine("web-x", phase="Failed")
    assert (steps(world), requested(world)) == (["Failed web-x"], ["RecordFailure"])
    world.note_failure("web", "web-x")
    assert (steps(world), requested(world)) == (["Spare web-x"], ["DeleteReplacements"])


def test_a_replacement_without_a_candidate_is_deleted_unless_it_is_held_or_still_needed():
    world = rolling("a")
    world.replacement("web-x", 8, "web", annotations={names.DO_NOT_DISRUPT_ANNOTATION: "true"})
    world.machine("a", authority="Migrating")
    assert (steps(world), requested(world)) == (["Reserved web-x"], [])
    world.set("web", rollout={})
    assert (steps(world), requested(world)) == (["Held web-x"], [])
    world.node(NEW_NODE, annotations={})
    assert (steps(world), requested(world)) == (["Spare web-x"], ["DeleteReplacements"])
