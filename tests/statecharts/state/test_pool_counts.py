"""The running counts against a count from scratch, which shares no code with it."""

from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec import structs

from projections.status.overview import pool_rows
from statecharts.state import pool_counts
from tests.world import World

POOLS = st.sampled_from(["master", "worker", "infra", "gpu"])
NODES = st.sampled_from("abcd")
CONFIGS = st.sampled_from([None, "", "v1", "v1", "v2"])
IMAGES = st.sampled_from([None, None, "", "img", "old"])
CONDITION = st.fixed_dictionaries(
    {
        "type": st.sampled_from(["Ready", "DiskPressure", "NetworkUnavailable", "MemoryPressure"]),
        "status": st.sampled_from(["True", "False", "Unknown"]),
    }
)
NODE = st.fixed_dictionaries(
    {
        "labels": st.dictionaries(POOLS, st.just(""))
        | st.just({"worker": "", "kubernetes.io/os": "windows"}),
        "current": CONFIGS,
        "desired": CONFIGS,
        "state": st.sampled_from([None, "Done", "Done", "Working", "Degraded", "Unreconcilable"]),
        "more": st.fixed_dictionaries({"currentImage": IMAGES, "desiredImage": IMAGES}),
        "cordoned": st.booleans(),
        "conditions": st.lists(CONDITION, max_size=2, unique_by=lambda condition: condition["type"]),
    }
)
SELECTORS = st.none() | st.just({}) | POOLS.map(lambda name: {"matchLabels": {name: ""}})
POOL = st.fixed_dictionaries({}, optional={"target": st.sampled_from(["v1", "v2"]), "selector": SELECTORS})
STEPS = st.one_of(
    st.tuples(st.just("member"), NODES, NODE),
    st.tuples(
        st.just("member"), NODES, st.fixed_dictionaries({"labels": st.dictionaries(POOLS, st.just(""))})
    ),
    st.tuples(st.just("pool"), POOLS, POOL),
    st.tuples(
        st.just("config"),
        st.just("OsConfig"),
        st.fixed_dictionaries({"pool": POOLS, "image": st.just("img")}),
    ),
    st.tuples(st.just("config"), st.just("OsBuild"), st.just({"config": "OsConfig", "target": "v1"})),
    st.tuples(st.just("gone"), NODES | POOLS, st.just({})),
)


def home(node, pools):
    matching = {
        pool.name
        for pool in pools
        if pool.selector
        and pool.selector.match_labels
        and set(pool.selector.match_labels) <= set(node.labels)
    }
    custom = matching - {"master", "worker"}
    if node.labels.get("kubernetes.io/os") == "windows" or len(custom) > 1:
        return None
    return next((name for name in ("master", *custom, "worker") if name in matching), None)


def recount(fleet, pool):
    config = fleet.configs.get("MachineOSConfig", {}).get("OsConfig")
    is_built = bool(fleet.configs.get("MachineOSBuild")) and pool.target == "v1"
    totals = [0] * 5
    for node in fleet.nodes.values():
        if home(node, [pool.view for pool in fleet.pools.values()]) != pool.name:
            continue
        said = {key.rpartition("/")[2]: value for key, value in node.annotations.items()}
        status = {condition.type: condition.status for condition in node.conditions}
        healthy = not node.cordoned and status.get("Ready", "True") == "True"
        healthy &= status.get("DiskPressure", "False") == status.get("NetworkUnavailable", "False") == "False"
        images = [said[key] for key in ("currentImage", "desiredImage") if key in said]
        same = said.get("currentConfig", "") == said.get("desiredConfig", "")
        settled = same and bool(said.get("currentConfig")) and said.get("state") == "Done"
        settled &= images in ([], ["img", "img"], ["old", "old"])
        broken = said.get("state") in ("Degraded", "Unreconcilable")
        updated = settled and said["desiredConfig"] == pool.target
        updated &= (
            is_built and images == ["img", "img"] if config and config.pool == pool.name else not images
        )
        unavailable = not healthy or (not settled and not (broken and not same))
        marks = [1, updated, updated and healthy, unavailable, broken and bool(said.get("desiredConfig"))]
        totals = [total + mark for total, mark in zip(totals, marks, strict=True)]
    return totals


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(STEPS, min_size=5, max_size=25))
def test_it_equals_a_recount_after_any_changes(steps):
    world = World()
    fleet = world.fleet
    world.pool("worker")
    for verb, name, changes in steps:
        if verb != "gone":
            getattr(world, verb)(name, **changes)
        elif name in fleet.nodes or name in fleet.pools:
            world.gone("Node" if name in fleet.nodes else "MachineConfigPool", name)
        for row in pool_rows(fleet):
            assert list(structs.astuple(row)[1:6]) == recount(fleet, fleet.pools[row.name].view)
            assert len(row.nodes) == row.machine_count


def test_an_event_looks_at_one_node_however_many_there_are(monkeypatch):
    world, looked_at, marks_of = World(), [], pool_counts.marks_of
    world.pool("worker")
    for number in range(200):
        world.member(f"n{number}", "worker")
    monkeypatch.setattr(
        pool_counts, "marks_of", lambda node, rule: looked_at.append(node.name) or marks_of(node, rule)
    )
    world.member("n7", "worker", state="Working")
    world.pool("worker", counts=[200, 199, 199, 1])
    assert looked_at == ["n7"]
