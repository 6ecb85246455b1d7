"""The daemon's memory while NATS is away and the cluster goes on changing."""

import asyncio
import time

from engine.sandbox.kube import NODES, POOLS
from tests.bench.large import grow, install, move_to_perf, settle
from tests.bench.rig import megabytes, report, rigged

MACHINES = 500
CHANGES = 20_000  # in each half; twice what the loop lets wait


async def churn(rig, hosts, half):
    async def change(numbers):
        for number in numbers:
            labels = {"example.com/change": f"{half}-{number}"}
            await rig.call("PATCH", f"{NODES}/{hosts[number % len(hosts)]}", {"metadata": {"labels": labels}})

    await asyncio.gather(*(change(range(lane, CHANGES, 4)) for lane in range(4)))


async def outage():
    async with rigged() as rig:
        await grow(rig, await install(rig), MACHINES)
        hosts = [instance.host for instance in rig.ec2.instances.values()]
        daemon = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
        await settle(daemon)
        sizes = [megabytes(daemon.process.pid, "VmRSS")]
        rig.sandbox.stop_nats()
        for half in range(2):
            await churn(rig, hosts, half)
            sizes.append(megabytes(daemon.process.pid, "VmRSS"))
        await move_to_perf(rig, hosts[0])
        await asyncio.to_thread(rig.sandbox.start_nats)
        start = time.monotonic()
        while (await rig.call("GET", f"{POOLS}/perf"))["status"]["machineCount"] != 1:
            assert time.monotonic() < start + 300, daemon.process.tail(20)
            await asyncio.sleep(0.1)
        report(
            f"NATS is away, with {MACHINES} Machines",
            f"{sizes[1]:.0f} MB after {CHANGES:,} Node changes, {sizes[2]:.0f} MB after {2 * CHANGES:,}",
            f"before: {sizes[0]:.0f} MB",
        )
        report("NATS is back, until the last change shows in a pool", f"{time.monotonic() - start:.1f} s", "")
