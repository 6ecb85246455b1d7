"""What deciding about one Node's event costs in a set that has opted in to rollouts. It needs no server."""

import statistics
import time

from tests.bench.rig import report
from tests.world import NEWER, World, host_name

EVENTS = 300
CASES = {
    "no rollout": {},
    "`rollout: auto`": {"rollout": {"isAuto": True, "maxAge": 30 * 86400}},
    "all due": {"rollout": {"isAuto": True}, "aws": NEWER},
}


async def node_events():
    for size in (100, 1000):
        world = World(["rollouts"])
        world.see_operators()
        world.set("web", replicas=size)
        for number in range(size):
            world.running(f"web-{number}", number, of="web")
        figures = []
        for case, changes in CASES.items():
            world.set("web", **changes)
            figures.append(f"{_milliseconds(world, size, case):.2f} ms with {case}")
        assert world.fleet.sets["web"].rollout_state == "Replacing.Launching"
        report(f"Deciding about one Node event in a set of {size:,}", ", ".join(figures), "")


def _milliseconds(world, size, case):
    times = []
    for number in range(EVENTS):
        start = time.process_time()
        world.node(host_name(f"10.0.0.{number * 7 % size}"), labels={"event": f"{len(case)}-{number}"})
        times.append(time.process_time() - start)
    return statistics.mean(times) * 1000
