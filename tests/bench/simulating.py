"""The fault simulation, on seeds of every sort, in one process as a sweep runs it."""

import asyncio
import time
from concurrent.futures import ProcessPoolExecutor
from unittest import mock

from projections.history.verify import first_divergence
from tests.bench.rig import report
from tests.simulation.seeds import simulate, tune_gc

SEEDS = range(4, 56)


def cpu_seconds_a_seed():
    """In all, and for the last check of each seed, which decides its whole log again."""
    deciding = []

    def timed(records):
        start, found = time.process_time(), first_divergence(records)
        deciding.append(time.process_time() - start)
        return found

    start = time.process_time()
    with mock.patch("tests.simulation.world.first_divergence", timed):
        for seed in SEEDS:
            assert (failure := simulate(seed)[1]) is None, failure
    return (time.process_time() - start) / len(SEEDS), sum(deciding) / len(SEEDS)


async def simulation():
    with ProcessPoolExecutor(1, initializer=tune_gc) as pool:
        whole, deciding = await asyncio.wrap_future(pool.submit(cpu_seconds_a_seed))
    report(
        f"The simulation, {len(SEEDS)} seeds",
        f"{whole:.2f} CPU seconds a seed",
        f"deciding its log once: {deciding:.3f}",
    )
