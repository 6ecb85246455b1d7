"""The daemon's memory over many rounds of scaling up and down."""

import statistics
import time

from tests.bench.fleet import Fleet
from tests.bench.rig import megabytes, report, rigged

ROUNDS, SIZE = 200, 40


async def rounds():
    async with rigged() as rig:
        daemon = await rig.start("--manage", "machines", "--retain", "1m")
        fleet, sizes, start = await Fleet(rig, "web").begin(), [], time.monotonic()
        for _ in range(ROUNDS):
            fleet.times.clear()  # a name may come again
            await fleet.scale(SIZE, "Running", SIZE)
            await fleet.scale(0, "gone", SIZE)
            sizes.append(megabytes(daemon.process.pid, "VmRSS"))
        slope = statistics.linear_regression(range(ROUNDS // 2), sizes[ROUNDS // 2 :]).slope
        shown = ", ".join(f"{sizes[number - 1]:.0f} MB after {number}" for number in (1, 7, 50, 100, ROUNDS))
        report(
            f"{ROUNDS} rounds of 0 to {SIZE} and back, in {time.monotonic() - start:.0f} s",
            shown,
            f"{slope * 1024:.0f} KB a round in the second half",
        )
