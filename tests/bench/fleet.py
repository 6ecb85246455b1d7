"""A MachineSet that a benchmark scales, and what it sees of its Machines."""

import time
from collections import defaultdict

from engine.sandbox import manifests
from engine.sandbox.kube import MACHINES, SETS
from tests.bench import objects
from tests.bench.rig import until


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
            name: instance
            for instance in self.rig.ec2.instances.values()
            if (name := instance.tags["Name"]) in self.objects
        }
