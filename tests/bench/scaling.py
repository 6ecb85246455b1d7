"""Scaling up and down, under EC2's limit too, and noticing a loss."""

import asyncio
import statistics
import time

from engine.sandbox.kube import SETS
from tests.bench.bare_script import BareScript
from tests.bench.fleet import Fleet
from tests.bench.rig import cpu_seconds, megabytes, report, rigged, until

RUNS = 3


async def up_and_down(rig, name, duties):
    rig.ec2.instances.clear()
    rig.asks_for_certificates = duties == "all"
    await rig.call("DELETE", "/apis/certificates.k8s.io/v1/certificatesigningrequests")
    daemon = await rig.start("--manage", duties)
    fleet = await Fleet(rig, name).begin()
    await asyncio.sleep(2)
    calls, writes, cpu = rig.ec2.calls.total(), len(rig.writes()), cpu_seconds(daemon)
    found = {"up": await fleet.scale(100, "Running", 100)}
    await asyncio.sleep(4)  # for the last Events and counts, which count too
    found |= {"calls": (rig.ec2.calls.total() - calls) / 100, "writes up": rig.writes()[writes:]}
    found |= {"writes": len(found["writes up"]) / 100, "running": next(iter(fleet.objects.values()))}
    found["down"] = await fleet.scale(0, "gone", 100)
    found |= {"cpu": cpu_seconds(daemon) - cpu, "memory": megabytes(daemon.process.pid), "fleet": fleet}
    await asyncio.sleep(2)
    found["writes down"] = rig.writes()[writes + len(found["writes up"]) :]
    fleet.watching.cancel()
    await rig.call("DELETE", f"{SETS}/{name}")
    await asyncio.to_thread(daemon.stop)
    return found | {"daemon": daemon}


def spread(runs, key):
    values = [run[key] for run in runs]
    return f"{statistics.median(values):.1f} s ({min(values):.1f} to {max(values):.1f})"


async def scale():
    async with rigged() as rig:
        for duties in ("machines", "all"):
            runs = []
            for number in range(RUNS):
                runs.append(last := await up_and_down(rig, f"{duties}{number}", duties))
                script = await BareScript(rig, f"bare-{duties}{number}", last["running"], 100).begin()
                last["bare up"] = await script.up(last["writes up"])
                last["bare down"] = await script.down(last["writes down"])
            most = {key: max(run[key] for run in runs) for key in ("calls", "writes", "cpu", "memory")}
            report(
                f"0 to 100, `--manage {duties}`",
                spread(runs, "up"),
                f"a bare script: {spread(runs, 'bare up')}",
            )
            report(
                "Per machine", f"{most['calls']:.2f} EC2 calls, {most['writes']:.1f} Kubernetes writes", ""
            )
            report("100 to 0", spread(runs, "down"), f"a bare script: {spread(runs, 'bare down')}")
            report("Both together", f"{most['cpu']:.1f} CPU seconds, {most['memory']:.0f} MB", "")


async def slow_instances():
    async with rigged() as rig:
        rig.ec2.seconds = 5
        found = await up_and_down(rig, "slow", "machines")
        fleet = found["fleet"]
        lags = {
            state: max(
                fleet.times[phase][name] - instance.times[state]
                for name, instance in fleet.instances().items()
            )
            for state, phase in (("running", "Running"), ("terminated", "gone"))
        }
        report(
            "0 to 100, and back, with instances that take 5 s",
            f"{found['up']:.1f} s, {found['down']:.1f} s",
            "",
        )
        report(
            "The slowest step after EC2 allowed it",
            f"{lags['running']:.1f} s up, {lags['terminated']:.1f} s down",
            "",
        )


async def limited():
    async with rigged() as rig:
        await rig.start("--manage", "machines")
        old, new = await Fleet(rig, "old").begin(), await Fleet(rig, "new").begin()
        await old.scale(20, "Running", 20)
        calls, rig.ec2.bucket = rig.ec2.calls.total(), (5, time.monotonic())
        growing = rig.spawn(new.scale(300, "Running", 300))
        await until(lambda: len(new.times["Running"]) >= 40, "the launches to queue")
        down = await old.scale(0, "gone", 20)
        took = await growing
        figure = (
            f"{took:.0f} s, {len(new.times['Failed'])} Failed, {(rig.ec2.calls.total() - calls) / 300:.1f} "
            "calls a machine"
        )
        report("0 to 300 at 2 launches a second", figure, f"the limit: {(300 - 5) / 2:.0f} s")
        report("20 to 0 meanwhile", f"{down:.1f} s", "")


async def loss():
    async with rigged() as rig:
        await rig.start("--manage", "machines")
        fleet = await Fleet(rig, "web").begin()
        await fleet.scale(2, "Running", 2)
        for count, instance in enumerate(fleet.instances().values(), 1):  # the second comes just after a poll
            start = time.monotonic()
            rig.ec2.enter(instance, "terminated")
            await until(lambda count=count: len(fleet.times["Failed"]) == count, "the loss to be noticed")
        report(
            "An instance ended just after a poll, its Node still Ready",
            f"Failed after {time.monotonic() - start:.0f} s",
            "`--ec2-poll`: 45 s",
        )


async def takeover():
    async with rigged() as rig:
        leader, times = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url), []
        for end in ("terminate", "kill"):
            standby = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
            await asyncio.sleep(3)
            start = time.monotonic()
            rig.spawn(asyncio.to_thread(leader.stop if end == "terminate" else leader.kill))
            while (await asyncio.to_thread(standby.get, "/readyz"))[1] != "leader\n":
                await asyncio.sleep(0.02)
            leader, times = standby, [*times, time.monotonic() - start]
        report(
            "A standby takes over",
            f"{times[0]:.1f} s after SIGTERM, {times[1]:.1f} s after SIGKILL",
            "the Lease: 15 s",
        )
