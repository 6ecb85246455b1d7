"""What holds after any facts in any order."""

import msgspec
from hypothesis import given, settings
from hypothesis import strategies as st

from projections.history.verify import first_divergence
from projections.status.overview import overview
from statecharts.charts.machine import MACHINE
from statecharts.model import effects, names
from statecharts.model import records as r
from statecharts.reconcile.dedupe import next_round
from statecharts.reconcile.reconcile import decide
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.world import World, host_name

NUMBERS = st.integers(1, 2)
HOOKS = st.sampled_from([[], [{"name": "hook"}]])
MACHINE_CHANGES = st.fixed_dictionaries(
    {},
    optional={
        "deleted": st.just("now"),
        "preDrain": HOOKS,
        "preTerminate": HOOKS,
        "phase": st.sampled_from(["", "Provisioning", "Provisioned", "Running", "Failed"]),
        "authority": st.sampled_from(["MachineAPI", "ClusterAPI", "Migrating"]),
        "providerId": NUMBERS.map("aws:///a/i-{}".format),
        "annotations": NUMBERS.map(lambda n: {names.DRAINED_ANNOTATION: host_name(f"10.0.0.{n}")}),
    },
)
STATES = st.sampled_from(["pending", "running", "stopped", "shutting-down", "terminated"])
STEPS = st.one_of(
    st.tuples(st.just("machine"), NUMBERS, MACHINE_CHANGES),
    st.tuples(st.just("instance"), NUMBERS, STATES, NUMBERS),
    st.tuples(st.just("node"), NUMBERS, st.booleans(), st.booleans(), st.none() | NUMBERS),
    st.tuples(st.sampled_from(["miss", "wait", "ok", "decline", "scale", "restart", "lose"]), NUMBERS),
)


def perform(world, step):
    match step:
        case "machine", n, changes:
            world.machine(f"m{n}", of="web", **changes)
        case "instance", n, state, ip:
            world.instance(f"i-{n}", of=f"m{n}", ip=f"10.0.0.{ip}", state=state)
        case "node", n, ready, tainted, on:
            ip = f"10.0.0.{n}"
            world.node(host_name(ip), instance=on and f"i-{on}", ip=ip, ready=ready, tainted=tainted)
        case "miss", n:
            world.miss(f"i-{n}")
        case "wait", n:
            world.wait(200 * n)
        case "ok" | "decline" as how, n if machine := world.fleet.machines.get(f"m{n}"):
            for key in list(machine.requests)[:1]:
                getattr(world, how)(machine.id, key)
        case "scale", n:
            world.set("web", replicas=n)
        case "restart", _:
            world.run()
        case "lose", n if (name := host_name(f"10.0.0.{n}")) in world.fleet.nodes:
            world.gone("Node", name)


def check_requests(fleet):
    for machine in fleet.machines.values():
        for effect in (request.effect for request in machine.requests.values()):
            if isinstance(effect, effects.Terminate | effects.Drain | effects.RemoveNode | effects.Release):
                assert machine.view.deleted
            if isinstance(effect, effects.Terminate):
                assert not machine.view.pre_terminate
                assert all(fleet.instances[id].tags["Name"] == machine.name for id in effect.instances)
            if isinstance(effect, effects.Release):
                own = [
                    instance for instance in fleet.instances.values() if instance.tags["Name"] == machine.name
                ]
                assert all(
                    instance.state == "terminated" or instance.id in fleet.instances.missed
                    for instance in own
                )
            if isinstance(effect, effects.Launch):
                assert not machine.instance_id


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, max_size=30))
def test_requests_are_safe_and_the_stored_log_rebuilds_the_same_state(steps):
    world = World()
    for step in steps:
        perform(world, step)
        check_requests(world.fleet)
        running = overview(world.fleet).machine_sets
        world.fleet.sets.members.clear()
        assert running == overview(world.fleet).machine_sets
    stored = msgspec.json.decode(msgspec.json.encode(world.records), type=list[r.Record])
    assert [record.seq for record in stored] == list(range(1, len(stored) + 1))
    assert [record.time for record in stored] == sorted(record.time for record in stored)
    rebuilt = Fleet()
    for record in stored:
        apply(rebuilt, record)
    assert rebuilt.machines == world.fleet.machines and overview(rebuilt) == overview(world.fleet)
    assert first_divergence(stored) is None

    # Whatever a fact affects was enqueued by it: enqueueing everything finds no step left to take.
    wake_all = [r.SourceChanged(kind="Other", state="complete")]
    late = decide(rebuilt, next_round(rebuilt, wake_all, world.now)).decisions
    assert [
        record for record in late if isinstance(record, r.Transitioned | r.NodeLinked | r.InstanceBound)
    ] == []


def test_a_fact_that_says_nothing_new_is_not_logged():
    world = World()
    world.running("a", 1)
    before = len(world.records)
    world.machine("a")
    world.instance("i-1")
    world.node(host_name("10.0.0.1"))
    world.source("Node", "complete")
    assert len(world.records) == before


def test_an_effect_that_keeps_ending_without_result_is_asked_ever_more_rarely():
    world, asked = World(), 0
    world.machine("a")
    for _ in range(600):
        if "Resolve" in world.fleet.machines["a"].requests:
            world.decline("a", "Resolve")
            asked += 1
        world.wait(1)
    assert asked == 10


def test_the_top_level_is_the_phase_and_every_wait_is_named():
    phases = {path.partition(".")[0] for path in MACHINE.states}
    assert phases == {"Provisioning", "Provisioned", "Running", "Deleting", "Failed", "Deleted"}
    assert {path for path, state in MACHINE.states.items() if not state.waits_for} == {
        "Running.Ready",
        "Deleted",
    }
    assert {edge.dest for edge in MACHINE.edges} == set(MACHINE.states)
