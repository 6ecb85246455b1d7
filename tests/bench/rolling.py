"""A rollout of 100 Machines, ten at a time, and how much of each replacement is machinelog's own doing."""

import statistics
import time

from engine.sandbox.kube import MACHINES, NODES, SETS
from tests.bench.fleet import Fleet
from tests.bench.rig import cpu_seconds, report, rigged, until


async def rollout():
    async with rigged() as rig:
        daemon = await rig.start("--manage", "machines,rollouts")
        fleet = await Fleet(rig, "web").begin()
        await fleet.scale(100, "Running", 100)
        old, seen, replaced = set(fleet.objects), {}, {}

        def see_machine(type, machine):
            name, marks = machine["metadata"]["name"], machine["metadata"].get("annotations", {})
            seen.setdefault(("gone" if type == "DELETED" else "created", name), time.monotonic())
            if "deletionTimestamp" in machine["metadata"]:
                seen.setdefault(("deleted", name), time.monotonic())
            if "machinelog.io/replaces" in marks:
                replaced[name] = marks["machinelog.io/replaces"]

        def see_node(_, node):
            instance = rig.ec2.instances[node["spec"]["providerID"].rpartition("/")[2]]
            seen.setdefault(("ready", instance.tags["Name"]), time.monotonic())

        await rig.watch(MACHINES, see_machine)
        await rig.watch(NODES, see_node)
        asks = {"machinelog.io/rollout": "auto", "machinelog.io/max-surge": "10%"}
        template = {"spec": {"providerSpec": {"value": {"instanceType": "m7i.xlarge"}}}}
        start, cpu = time.monotonic(), cpu_seconds(daemon)
        await rig.call(
            "PATCH", f"{SETS}/web", {"metadata": {"annotations": asks}, "spec": {"template": template}}
        )
        await until(lambda: all(("gone", name) in seen for name in old), "the old Machines to be gone")
        took, cpu = time.monotonic() - start, cpu_seconds(daemon) - cpu

        # The nth replacement may be created once the (n - 10)th old Machine is gone.
        free = [start] * 10 + sorted(seen["gone", name] for name in old)
        new = sorted(replaced, key=lambda name: seen["created", name])
        own = [
            seen["created", name] - since + seen["deleted", replaced[name]] - seen["ready", name]
            for name, since in zip(new, free, strict=False)
        ]
        report("A rollout of 100 Machines at a surge of 10%", f"{took:.1f} s, {len(new)} launches", "")
        figure = f"p50 {statistics.median(own):.2f} s, at most {max(own):.2f} s"
        report(
            "Of one replacement: until it is created, and from Ready until the old one is deleted", figure, ""
        )
        report("The daemon's CPU time for one replacement", f"{cpu / len(new):.2f} s", "")
