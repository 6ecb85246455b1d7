"""The floor for scaling: a script that makes the daemon's writes, with no reads, no log and no decisions."""

import asyncio
import time
from collections import Counter, defaultdict

import aiohttp

from engine.sandbox import manifests
from engine.sandbox.kube import CSRS, MACHINES, NODES, SETS
from statecharts.model.names import LAUNCH_ANNOTATION
from tests.bench import objects
from tests.bench.fleet import Fleet
from tests.bench.rig import until
from tests.sandbox.objects import EVENTS


class BareScript:
    """`sample` is a Running Machine of the daemon's. `writes` are audit events of as many Machines."""

    def __init__(self, rig, name, sample, count):
        self.rig, self.name, self.sample, self.count = rig, name, sample, count
        self.instances = defaultdict(asyncio.Future)  # by Machine, once its Node is there

    async def begin(self):
        self.fleet = await Fleet(self.rig, self.name).begin()
        self.watches = [
            self.fleet.watching,
            await self.rig.watch(NODES, self._see_node),
            await self.rig.watch(CSRS, self._see_csr),
        ]
        return self

    async def up(self, writes):
        return await self._timed(self._create, writes, "Running")

    async def down(self, writes):
        took = await self._timed(self._delete, writes, "gone")
        for watch in self.watches:
            watch.cancel()
        await self.rig.call("DELETE", f"{SETS}/{self.name}")
        return took

    async def _timed(self, one, writes, phase):
        self.totals = Counter(
            (write["verb"], write["objectRef"]["resource"], write["objectRef"].get("subresource"))
            for write in writes
        )
        async with aiohttp.ClientSession(self.rig.sandbox.ec2.url) as self.ec2:
            start = time.monotonic()
            await asyncio.gather(*(one(number, f"{self.name}-{number}") for number in range(self.count)))
            await until(lambda: len(self.fleet.times[phase]) == self.count, f"the script's to be {phase}")
            return time.monotonic() - start

    def _share(self, number, verb, resource, subresource=None):
        total = self.totals[verb, resource, subresource]
        return total * (number + 1) // self.count - total * number // self.count

    async def _create(self, number, name):
        call, path = self.rig.call, f"{MACHINES}/{name}"
        status, meta = self.sample["status"], self.sample["metadata"]
        owner = meta["ownerReferences"][0] | {"name": self.name, "uid": self.fleet.made["metadata"]["uid"]}
        made = manifests.machine(name, objects.PROVIDER, authoritativeAPI="MachineAPI")
        made["metadata"] |= {"finalizers": meta["finalizers"], "ownerReferences": [owner]}
        await call("POST", MACHINES, made)
        await self._annotate(path, self._share(number, "patch", "machines") - 1)
        early = {key: status[key] for key in ("authoritativeAPI", "conditions")}
        await self._publish(path, early, self._share(number, "patch", "machines", "status") - 1)
        tag = {"TagSpecification.1.Tag.1.Key": "Name", "TagSpecification.1.Tag.1.Value": name}
        await self._ask_ec2(Action="RunInstances", ClientToken=name, **tag)
        marks = {"labels": meta["labels"], "annotations": meta["annotations"] | {LAUNCH_ANNOTATION: None}}
        await call(
            "PATCH", path, {"metadata": marks, "spec": {"providerID": self.sample["spec"]["providerID"]}}
        )
        await self._tell(number, name)
        node = f"{NODES}/{(await self.instances[name]).host}"
        await self._annotate(node, self._share(number, "patch", "nodes"))
        await call("PATCH", f"{path}/status", {"status": status})

    async def _delete(self, number, name):
        call, path, instance = self.rig.call, f"{MACHINES}/{name}", await self.instances[name]
        await call("DELETE", path)
        await call("PATCH", f"{NODES}/{instance.host}", {"spec": {"unschedulable": True}})
        await self._annotate(path, self._share(number, "patch", "machines") - 1)
        await self._publish(path, {"phase": "Deleting"}, self._share(number, "patch", "machines", "status"))
        await self._ask_ec2(**{"Action": "TerminateInstances", "InstanceId.1": instance.id})
        await self._tell(number, name)
        await call("DELETE", f"{NODES}/{instance.host}")
        await call("PATCH", path, {"metadata": {"finalizers": None}})

    async def _annotate(self, path, times):
        for step in range(times):
            await self.rig.call("PATCH", path, {"metadata": {"annotations": {LAUNCH_ANNOTATION: str(step)}}})

    async def _publish(self, path, status, times):
        for step in range(times):
            await self.rig.call("PATCH", f"{path}/status", {"status": status | {"errorMessage": str(step)}})

    async def _tell(self, number, name):
        """This Machine's share of the Events, and of its set's counts."""
        about = {"kind": "Machine", "namespace": self.sample["metadata"]["namespace"], "name": name}
        for _ in range(self._share(number, "create", "events")):
            await self.rig.call("POST", EVENTS, {"metadata": {"generateName": name}, "involvedObject": about})
        for _ in range(self._share(number, "patch", "machinesets", "status")):
            await self.rig.call("PATCH", f"{SETS}/{self.name}/status", {"status": {"replicas": number}})

    async def _ask_ec2(self, **form):
        answer = await self.ec2.post("/", data=form)
        assert answer.ok, await answer.text()
        await answer.read()

    def _see_node(self, type, node):
        if type == "ADDED":
            instance = self.rig.ec2.instances[node["spec"]["providerID"].rpartition("/")[2]]
            self.instances[instance.tags["Name"]].set_result(instance)

    def _see_csr(self, type, csr):
        if type == "ADDED":
            approval = {"status": {"conditions": [{"type": "Approved", "status": "True"}]}}
            self.rig.spawn(self.rig.call("PATCH", f"{CSRS}/{csr['metadata']['name']}/approval", approval))
