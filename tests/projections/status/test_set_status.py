from projections.status.set_status import set_status
from statecharts.model import names
from tests.world import World, host_name


def counts(world):
    found = set_status(world.fleet, world.fleet.sets["web"])
    return found.replicas, found.ready, found.available


def test_counts_follow_nodes_deletion_and_min_ready_seconds():
    world = World()
    world.running("a", 1, of="web")
    world.running("b", 2, of="web")
    world.machine("c", of="web")
    world.set("web", replicas=3, minReadySeconds=30)
    assert counts(world) == (3, 2, 0)
    world.wait(31)
    assert counts(world) == (3, 2, 2)
    world.node(host_name("10.0.0.1"), ready=False)
    assert counts(world) == (3, 1, 1)
    world.machine("b", deleted="now")
    assert counts(world) == (2, 0, 0)


def test_the_users_capacity_labels_win():
    world = World()
    world.set(
        "web", replicas=0, annotations={names.CAPACITY_LABELS_ANNOTATION: "a=b,kubernetes.io/arch=arm64"}
    )
    annotations = set_status(world.fleet, world.fleet.sets["web"]).annotations
    assert annotations[names.CAPACITY_LABELS_ANNOTATION] == "a=b,kubernetes.io/arch=arm64"
