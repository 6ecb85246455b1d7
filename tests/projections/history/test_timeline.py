"""The page's data, as a live page gets it."""

from projections.history.subjects import SubjectIndex
from projections.history.timeline import Timeline
from statecharts.state import snapshot
from tests.world import World


def test_each_batch_holds_only_what_is_new_and_a_snapshot_ends_what_it_lacks():
    world, index, timeline = World(), SubjectIndex(), Timeline()

    def batch(records):
        for record in records:
            index.feed(record)
        timeline.extend(records, index.choose(None))
        timeline.diagnose()
        return timeline.take()

    def findings(batch):
        return [(key, bool(value)) for _, _, panel, key, value in batch.rows if panel == "findings"]

    world.running("a", 1)
    first, count = batch(world.records), len(world.records)
    assert [(each.name, each.aliases) for each in first.lanes] == [("a", ["i-1", "ip-10-0-0-1.ec2.internal"])]

    world.machine("b", phase="Failed", errorMessage="No capacity")
    second = batch(world.records[count:])
    assert [(each.number, each.name) for each in second.lanes] == [(1, "b")] and second.states == []
    assert findings(second) == [("MachineFailed Machine b", True)]
    timeline.diagnose()
    assert timeline.take().is_empty

    world.gone("Machine", "b")
    third = batch([snapshot.take(world.fleet)])
    entered = {lane: first.states[state][0] for _, _, lane, state, _, _ in third.steps if state >= 0}
    assert entered == {0: "Running.Ready", 1: "Deleted"}
    assert findings(third) == [("MachineFailed Machine b", False)]
