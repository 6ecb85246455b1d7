"""Runs these seeds of the fault simulation. A failing one leaves a log for `machinelog replay`."""

import argparse
import contextlib
import json
import multiprocessing
import os
import signal
import sys
import traceback
from pathlib import Path

from tests.simulation.seeds import ARROWS, name_of_arrow, simulate, tune_gc

MOST_CPU_SECONDS = 60  # for one seed


def parsed_arguments():
    parser = argparse.ArgumentParser("./dev simulate", description=__doc__)
    parser.add_argument("first", type=int)
    parser.add_argument("last", type=int, nargs="?")
    parser.add_argument("--jobs", type=int, help="the number of processes; by default, one for each core")
    parser.add_argument(
        "--progress",
        type=Path,
        default=Path(os.devnull),
        metavar="FILE",
        help="add a line to this file for each seed, and skip the seeds that have held by it",
    )
    return parser.parse_args()


def start_worker():
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    # The daemon outlives any other exception.
    signal.signal(signal.SIGVTALRM, lambda *_: sys.exit(f"no end after {MOST_CPU_SECONDS} CPU seconds"))
    tune_gc()


def result_of(seed):
    signal.setitimer(signal.ITIMER_VIRTUAL, MOST_CPU_SECONDS, MOST_CPU_SECONDS)
    try:
        arrows, report = simulate(seed)
    except BaseException:
        arrows, report = (), f"Seed {seed}: {traceback.format_exc()}"
    return {"seed": seed, "report": report, "arrows": sorted(arrows)}


def earlier_results(progress):
    for line in progress.read_text().splitlines() if progress.exists() else ():
        with contextlib.suppress(ValueError):  # it was stopped in mid-line
            yield json.loads(line)


def sweep(seeds, jobs, progress):
    """The results by seed."""
    results = {
        result["seed"]: result
        for result in earlier_results(progress)
        if result["seed"] in seeds and not result["report"]
    }
    left = [seed for seed in seeds if seed not in results]
    with (
        contextlib.suppress(KeyboardInterrupt),
        multiprocessing.get_context("fork").Pool(jobs, start_worker) as pool,
        progress.open("a") as file,
    ):
        for result in pool.imap_unordered(result_of, left):
            results[result["seed"]] = result
            print(json.dumps(result, separators=(",", ":")), file=file, flush=True)
            if result["report"]:
                print(result["report"], flush=True)
    return results


def print_rarest_arrows(results):
    takers = [[] for _ in ARROWS]
    for seed in sorted(results):
        for at in results[seed]["arrows"]:
            takers[at].append(seed)
    print("The rarest arrows, and the first seeds that take them:")
    for at, seeds in sorted(enumerate(takers), key=lambda arrow: len(arrow[1]))[:10]:
        print(f"  {name_of_arrow(at)} {seeds[:3]}")


if __name__ == "__main__":
    asked = parsed_arguments()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    seeds = range(asked.first, (asked.first if asked.last is None else asked.last) + 1)
    results = sweep(seeds, asked.jobs, asked.progress)
    failed = sorted(seed for seed, outcome in results.items() if outcome["report"])
    print(f"{len(results)} of {len(seeds)} seeds ran, {len(failed)} failed", *failed)
    if len(results) > 1:
        print_rarest_arrows(results)
    sys.exit(bool(failed) or len(results) < len(seeds))
