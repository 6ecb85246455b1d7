"""`./dev simulate FIRST [LAST]` runs those seeds. A failing one leaves a log for `machinelog replay`."""

import os
import sys
import tempfile
import traceback
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from statecharts.charts.authority import AUTHORITY
from statecharts.charts.launch import LAUNCH
from statecharts.charts.machine import MACHINE
from statecharts.charts.rollout import ROLLOUT
from tests.simulation.rollouts import RolloutWorld
from tests.simulation.world import World


def simulate(seed, folder=None):
    """The transitions that it took, and a report if it failed."""
    world = (RolloutWorld if seed % 13 == 12 else World)(seed)
    try:
        world.run()
    except Exception as error:
        path = Path(folder or tempfile.gettempdir()) / f"machinelog-seed-{seed}.jsonl"
        world.export(path)
        cause = (
            str(error) if isinstance(error, AssertionError) else "".join(traceback.format_exception(error))
        )
        report = f"Seed {seed}: {cause}\n  moves: {', '.join(world.moves)}\n  machinelog replay -f {path}"
        return world.transitions(), report
    return world.transitions(), None


def never_taken(taken):
    """The arrows of the diagrams that none of these transitions follows."""
    return [
        f"{source} -> {edge.dest}: {edge.guard.name}"
        for chart in (MACHINE, LAUNCH, AUTHORITY, ROLLOUT)
        for edge in chart.edges
        for source in edge.sources
        if not any(
            (name, dest, guard) == (chart.name, edge.dest, edge.guard.name) and left.startswith(source)
            for name, left, dest, guard in taken
        )
    ]


if __name__ == "__main__":
    seeds, failures = range(int(sys.argv[1]), int(sys.argv[-1]) + 1), 0
    takers = {arrow: [] for arrow in never_taken(set())}
    with ProcessPoolExecutor(int(os.environ.get("JOBS", 0)) or None) as pool:
        for seed, (transitions, report) in zip(seeds, pool.map(simulate, seeds, chunksize=5), strict=True):
            for arrow in takers.keys() - never_taken(transitions):
                takers[arrow].append(seed)
            failures += bool(report)
            if report:
                print(report, flush=True)
    print(f"{len(seeds)} seeds, {failures} failed")
    if len(seeds) > 1:
        print("The rarest arrows, and the first seeds that take them:")
        for arrow in sorted(takers, key=lambda each: len(takers[each]))[:10]:
            print(f"  {arrow} {takers[arrow][:3]}")
    sys.exit(bool(failures))
