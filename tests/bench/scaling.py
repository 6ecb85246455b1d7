"""Scaling up and down, under EC2's limit too, and noticing a loss."""

import asyncio
import statistics
import time
from collections import defaultdict

import aiohttp

from engine.sandbox import manifests
from engine.sandbox.kube import EVENTS, MACHINES, NODES, SETS
from statecharts.model.names import LAUNCH_ANNOTATION
from tests.bench import objects
from tests.bench.rig import cpu_seconds, megabytes, report, rigged, until

RUNS = 3


class Fleet:
    """One set, and when each of its Machines was first seen in each phase."""

    def __init__(self, rig, name):
        self.rig, self.name = rig, name
        self.times, self.objects = defaultdict(dict), {}

    async def begin(self):
        self.watching = await self.rig.watch(MACHINES, self.see)
        self.made = await self.rig.call("POST", SETS, manifests.machine_set(self.name, 0, objects.PROVIDER))
        return self

    def see(self, type, machine):
        if (name := machine["metadata"]["name"]).startswith(f"{self.name}-"):
            phase = "gone" if type == "DELETED" else machine.get("status", {}).get("phase")
            self.times[phase].setdefault(name, time.monotonic())
            self.objects[name] = machine

    async def scale(self, replicas, phase, count):
        start = time.monotonic()
        await self.rig.call("PATCH", f"{SETS}/{self.name}", {"spec": {"replicas": replicas}})
        await until(lambda: len(self.times[phase]) >= count, f"{count} Machines to be {phase}")
        return time.monotonic() - start

    def instances(self):
        return {
            name: each
            for each in self.rig.ec2.instances.values()
            if (name := each.tags["Name"]) in self.objects
        }


async def floor(rig, name, writes, running):
    """A bare script that makes the same writes, with no reads, no log and no decisions."""
    fleet, by_machine = await Fleet(rig, name).begin(), defaultdict(list)
    for each in writes:
        by_machine[each["objectRef"]["resource"], each["objectRef"].get("subresource")].append(each)
    count, sample = len(running), running[0]
    owner = sample["metadata"]["ownerReferences"][0] | {"name": name, "uid": fleet.made["metadata"]["uid"]}

    def share(resource, part, number):
        total = len(by_machine[resource, part])
        return total * (number + 1) // count - total * number // count

    async def one(number, ec2):
        own = f"{name}-{number}"
        path, status, meta = f"{MACHINES}/{own}", sample["status"], sample["metadata"]
        made = manifests.machine(own, objects.PROVIDER, authoritativeAPI="MachineAPI")
        made["metadata"] |= {"finalizers": meta["finalizers"], "ownerReferences": [owner]}
        await rig.call("POST", MACHINES, made)
        for step in range(share("machines", None, number) - 2):
            await rig.call("PATCH", path, {"metadata": {"annotations": {LAUNCH_ANNOTATION: str(step)}}})
        for step in range(share("machines", "status", number) - 1):
            early = {key: status[key] for key in ("authoritativeAPI", "conditions")}
            await rig.call("PATCH", f"{path}/status", {"status": early | {"errorMessage": str(step)}})
        form = {"Action": "RunInstances", "ClientToken": own, "TagSpecification.1.Tag.1.Key": "Name"}
        await (await ec2.post("/", data=form | {"TagSpecification.1.Tag.1.Value": own})).read()
        marks = {"labels": meta["labels"], "annotations": meta["annotations"] | {LAUNCH_ANNOTATION: None}}
        await rig.call(
            "PATCH", path, {"metadata": marks, "spec": {"providerID": sample["spec"]["providerID"]}}
        )
        for _ in range(share("events", None, number)):
            about = {"kind": "Machine", "namespace": meta["namespace"], "name": own}
            await rig.call("POST", EVENTS, {"metadata": {"generateName": own}, "involvedObject": about})
        await until(lambda: own in registered, "its Node")
        for _ in range(share("nodes", None, number)):
            await rig.call(
                "PATCH", f"{NODES}/{registered[own]}", {"metadata": {"annotations": {"machine": own}}}
            )
        await rig.call("PATCH", f"{path}/status", {"status": status})

    def see_node(_, node):
        registered[rig.ec2.instances[node["spec"]["providerID"].rpartition("/")[2]].tags["Name"]] = node[
            "metadata"
        ]["name"]

    registered = {}
    watching = await rig.watch(NODES, see_node)
    async with aiohttp.ClientSession(rig.sandbox.ec2.url) as ec2:
        start = time.monotonic()
        await asyncio.gather(*(one(number, ec2) for number in range(count)))
        await until(lambda: len(fleet.times["Running"]) == count, "the floor's Machines")
        took = time.monotonic() - start
    for each in (watching, fleet.watching):
        each.cancel()
    for own in fleet.objects:
        await rig.call("PATCH", f"{MACHINES}/{own}", {"metadata": {"finalizers": None}})
    for path in (MACHINES, NODES):
        await rig.call("DELETE", path)
    return took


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
    found |= {"calls": (rig.ec2.calls.total() - calls) / 100, "made": rig.writes()[writes:]}
    found |= {"writes": len(found["made"]) / 100, "running": list(fleet.objects.values())}
    found["down"] = await fleet.scale(0, "gone", 100)
    found |= {"cpu": cpu_seconds(daemon) - cpu, "memory": megabytes(daemon.process.pid), "fleet": fleet}
    fleet.watching.cancel()
    await rig.call("DELETE", f"{SETS}/{name}")
    await asyncio.to_thread(daemon.stop)
    return found | {"daemon": daemon}


def spread(runs, key):
    values = [each[key] for each in runs]
    return f"{statistics.median(values):.1f} s ({min(values):.1f} to {max(values):.1f})"


async def scale():
    async with rigged() as rig:
        for duties in ("machines", "all"):
            runs = []
            for number in range(RUNS):
                runs.append(last := await up_and_down(rig, f"{duties}{number}", duties))
                if duties == "machines":
                    last["floor"] = await floor(rig, f"floor{number}", last["made"], last["running"])
            bare = (
                f"a bare script: {spread(runs, 'floor')}"
                if duties == "machines"
                else "with two CSRs a machine"
            )
            most = {key: max(each[key] for each in runs) for key in ("calls", "writes", "cpu", "memory")}
            report(f"0 to 100, `--manage {duties}`", spread(runs, "up"), bare)
            report(
                "Per machine", f"{most['calls']:.2f} EC2 calls, {most['writes']:.1f} Kubernetes writes", ""
            )
            report("100 to 0", spread(runs, "down"), "")
            report("Both together", f"{most['cpu']:.1f} CPU seconds, {most['memory']:.0f} MB", "")


async def slow_instances():
    async with rigged() as rig:
        rig.ec2.seconds = 5
        found = await up_and_down(rig, "slow", "machines")
        fleet = found["fleet"]
        lags = {
            state: max(
                fleet.times[phase][name] - each.times[state] for name, each in fleet.instances().items()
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
