"""500 and then 5,000 Machines, all in one set, with real-sized Nodes."""

import asyncio
import statistics
import sys
import time
from types import SimpleNamespace

from engine.processes import Child
from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES, NODES, POOLS, SETS
from tests.bench import objects
from tests.bench.rig import cpu_seconds, megabytes, report, rigged, until

EVENTS = 300
IDLE_SECONDS = 120
HEARTBEAT_SECONDS = 300


async def install(rig):
    """The two pools, and the empty set, which it gives."""
    for name in ("worker", "perf"):
        await rig.call("POST", POOLS, manifests.pool(name))
    return await rig.call("POST", SETS, manifests.machine_set("web", 0, objects.PROVIDER))


async def move_to_perf(rig, host):
    await rig.call("PATCH", f"{NODES}/{host}", {"metadata": {"labels": {"node-role.kubernetes.io/perf": ""}}})


async def grow(rig, machine_set, size):
    async def add(instances):
        for instance in instances:
            await rig.call("POST", NODES, objects.node(instance))
            await rig.call("POST", MACHINES, objects.machine(instance, machine_set))

    new = [rig.ec2.add(objects.tags(f"web-{number}")) for number in range(len(rig.ec2.instances), size)]
    await asyncio.gather(*(add(new[lane::8]) for lane in range(8)))
    await rig.call("PATCH", f"{SETS}/web", {"spec": {"replicas": size}})


async def settle(daemon):
    """Until it has used almost no CPU for a while."""
    while True:
        before = cpu_seconds(daemon)
        await asyncio.sleep(4)
        if cpu_seconds(daemon) - before < 0.15:
            return


async def listing(rig):
    """What no restart can do without: the Nodes and Machines, read in pages and decoded."""

    async def pages(path):
        token = ""
        while token := (await rig.call("GET", f"{path}?limit=500&continue={token}"))["metadata"].get(
            "continue"
        ):
            pass

    start = time.monotonic()
    await asyncio.gather(pages(NODES), pages(MACHINES))
    return f"{time.monotonic() - start:.1f} s"


async def cost_per_event(rig, daemon, hosts):
    """A Node stops being Ready, or is again: the chart moves, and its set's and pool's counts are written."""
    before = cpu_seconds(daemon)
    for number in range(EVENTS):
        status = {"conditions": objects.conditions(Ready=["False", "True"][number % 2])}
        await rig.call("PATCH", f"{NODES}/{hosts[number // 2]}/status", {"status": status})
        await asyncio.sleep(0.1)
    return (cpu_seconds(daemon) - before) / EVENTS * 1000


async def floor_per_event(rig, hosts):
    argv = [sys.executable, "-m", "tests.bench.bare_follower", rig.sandbox.nats_url]
    bare = SimpleNamespace(process=Child(argv, rig.sandbox.folder / "bare.log", rig.sandbox.env()))
    try:
        await settle(bare)
        cost = await cost_per_event(rig, bare, hosts)
        assert (await rig.call("GET", f"{SETS}/web"))["status"]["readyReplicas"] == EVENTS - 1
        return cost
    finally:
        bare.process.kill()


async def relabelling(rig, hosts):
    seen, ours, bare = {}, [], []
    watches = [
        await rig.watch(
            POOLS,
            lambda _, pool: seen.update(
                {pool["metadata"]["name"]: (pool["status"]["machineCount"], time.monotonic())}
            ),
        ),
        await rig.watch(NODES, lambda _, node: seen.update({node["metadata"]["name"]: time.monotonic()})),
    ]
    for count, host in enumerate(hosts[:EVENTS], 1):
        start = time.monotonic()
        await move_to_perf(rig, host)
        await until(
            lambda c=count, h=host: (
                h in seen and seen.get("perf", [0])[0] == c and seen.get("worker", [0])[0] == len(hosts) - c
            ),
            "both pools",
        )
        ours.append(max(seen["perf"][1], seen["worker"][1]) - start)
        bare.append(seen[host] - start)
        await asyncio.sleep(0.05)
    for watch in watches:
        watch.cancel()
    return [
        f"p50 {statistics.median(samples) * 1000:.0f} ms, "
        f"p99 {statistics.quantiles(samples, n=100)[98] * 1000:.0f} ms"
        for samples in (ours, bare)
    ]


async def idle(rig, daemon, hosts):
    """But for the kubelets' heartbeats, and a scrape a minute."""
    cpu, calls, writes, start = (
        cpu_seconds(daemon),
        rig.ec2.calls.total(),
        len(rig.writes()),
        time.monotonic(),
    )
    beats = len(hosts) * IDLE_SECONDS // HEARTBEAT_SECONDS
    for number, host in enumerate(hosts[:beats]):
        await rig.call("PATCH", f"{NODES}/{host}/status", {"status": {"conditions": objects.conditions()}})
        if number % (beats * 60 // IDLE_SECONDS) == 0:
            await asyncio.to_thread(daemon.get, "/metrics")
        await asyncio.sleep(start + IDLE_SECONDS * number / beats - time.monotonic())
    took = time.monotonic() - start
    share, rate = (cpu_seconds(daemon) - cpu) / took, (rig.ec2.calls.total() - calls) / took * 60
    return (
        f"{share:.1%} of a core, {len(rig.writes()) - writes} writes but the Lease, {rate:.1f} EC2 calls a "
        "minute"
    )


async def large():
    async with rigged() as rig:
        machine_set, costs = await install(rig), {}
        for size in (500, 5000):
            await grow(rig, machine_set, size)
            hosts = [instance.host for instance in rig.ec2.instances.values()]
            adopter = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
            await settle(adopter)
            peak = megabytes(adopter.process.pid)
            await asyncio.to_thread(adopter.stop)
            start = time.monotonic()
            daemon = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
            restart = time.monotonic() - start
            assert (await asyncio.to_thread(daemon.get, "/readyz"))[1] == "leader\n"
            listed = await listing(rig)
            await settle(daemon)
            costs[size] = await cost_per_event(rig, daemon, hosts)
            if size == 500:
                await asyncio.to_thread(daemon.stop)
        report("5,000 Machines: CPU per event", f"{costs[5000]:.1f} ms", f"at 500: {costs[500]:.1f} ms")
        report("Idle, with heartbeats and scrapes", await idle(rig, daemon, hosts), "")
        ours, bare = await relabelling(rig, hosts)
        report("A Node relabelled, until both pools are corrected", ours, f"patch and watch: {bare}")
        report("Peak memory", f"{megabytes(daemon.process.pid):.0f} MB; {peak:.0f} MB when adopting them", "")
        await asyncio.to_thread(daemon.stop)
        report("CPU per event, for its calls alone", "", f"{await floor_per_event(rig, hosts):.1f} ms")
        report("A restart, until ready", f"{restart:.1f} s", f"listing them: {listed}")
