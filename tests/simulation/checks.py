"""What must always be true, and what must be true once the faults have stopped.

It knows only the world: what people asked for, whose an instance is, and which pods run on it.
"""

import time
from collections import Counter

from engine.sandbox.kube import (
    AWS_MACHINES,
    CAPI_MACHINES,
    CAPI_SETS,
    CSRS,
    MACHINES,
    NODES,
    POOLS,
    SETS,
    TEMPLATES,
)
from tests.simulation.ec2 import ENDING
from tests.simulation.hosts import PODS

IN_FLIGHT = 1  # seconds from a read that finds a Machine being deleted, until the call to EC2 arrives


def name_of(obj):
    return obj["metadata"]["name"]


def is_deleted(obj):
    return "deletionTimestamp" in obj["metadata"]


def owner_of(obj):
    return next((o["name"] for o in obj["metadata"].get("ownerReferences", []) if o.get("controller")), None)


def authority_of(obj):
    return obj.get("status", {}).get("authoritativeAPI")


def phase_of(obj):
    return obj.get("status", {}).get("phase") if obj else None


class Checks:
    def __init__(self, world):
        self.world, self.api = world, world.api
        self.launched, self.strays, self.rogue_csrs = set(), set(), set()
        self.hooks = set()  # the Machines that had a hook before their deletion, and still have it
        self.forced = set()  # the Machines whose finalizers somebody removed, all of them
        self.kept = set()  # those of which somebody removed only the one that stands for the instance
        self.asked = set()  # the Machines and sets of which somebody asked for an end, or for fewer; or "all"
        self.may_fail = set()  # the Machines that somebody broke; or "all"
        # The Machines whose token a forgotten request took. With the log lost again, it may have launched.
        self.needs_the_log = set()
        self.gone_at = {}  # by name: when a Machine's last object went

    def objects(self, name):
        return list(filter(None, (self.api.get(path, name) for path in (MACHINES, CAPI_MACHINES))))

    def launching(self, name):
        assert name not in self.launched, f"{name} got a second instance"
        assert name not in self.strays, f"the stray {name} got an instance"
        assert self.objects(name) or name in self.forced, f"{name} is gone, and got an instance"
        self.launched.add(name)

    def touching(self, instance, how):
        name = instance.tags["Name"]
        assert not instance.is_foreign, f"another cluster's instance was {how}"
        if how != "ended" or instance.state in ENDING or name in self.forced:
            return
        is_asked = not self.asked.isdisjoint([name, name.rpartition("-")[0], "all"])
        assert is_asked and name not in self.kept, f"the instance of {name} was ended, though nobody asked"
        parts = [*self.objects(name), *filter(None, [self.api.get(AWS_MACHINES, name)])]
        # Another's finalizer may be all that holds it, and can be removed at any moment.
        has_just_gone = not parts and time.monotonic() < self.gone_at.get(name, 0) + IN_FLIGHT
        assert has_just_gone or any(map(is_deleted, parts)), (
            f"the instance of {name} was ended, though it is not deleted"
        )
        assert name not in self.hooks, f"the instance of {name} was ended before its hook was removed"
        nodes = {
            node_name for node_name in self.world.hosts.nodes[instance.id] if self.api.get(NODES, node_name)
        }
        pods = [pod["spec"] for pod in self.api.all(PODS) if pod["spec"]["nodeName"] in nodes]
        assert all("tolerations" in pod for pod in pods), f"the instance of {name} was ended with pods on it"

    def stored(self, collection, old, new):
        name = name_of(old or new)
        if collection == CSRS and name in self.rogue_csrs:
            raise AssertionError(f"the wrong CSR {name} was approved")
        if (
            collection in (MACHINES, CAPI_MACHINES)
            and old is None
            and name in self.forced
            and len(self.objects(name)) < 2
        ):
            self.launched.discard(name)  # a new Machine has the name of one that was forced away
        if collection == MACHINES and new and not owner_of(new) and not (old or {}).get("status"):
            self.strays.discard(name)  # orphaned before it had a status, so nothing shows whose it was
        if collection == CAPI_MACHINES and old is None:
            assert name not in self.strays, f"the stray {name} got a mirror"
        if collection in (MACHINES, CAPI_MACHINES) and phase_of(new) == "Failed":
            is_theirs = any(
                instance.is_foreign and instance.tags["Name"] == name for instance in self.world.ec2.living()
            )
            assert is_theirs or self.may_fail & {name, "all"}, (
                f"{name} failed, though nothing is wrong with it"
            )
        is_let_go = name in self.forced | self.kept
        if collection in (MACHINES, CAPI_MACHINES) and not (new or self.objects(name) or is_let_go):
            self.gone_at[name] = time.monotonic()
            left = [
                instance.id
                for instance in self.world.ec2.living()
                if instance.tags["Name"] == name and not instance.is_planted
            ]
            assert not left, f"{name} is gone, and its instance is not"

    def unsettled(self):
        """The first thing that is not yet as it should be."""
        return next(self._unsettled(), None)

    def leftover(self):
        paths = (MACHINES, SETS, CAPI_MACHINES, CAPI_SETS, AWS_MACHINES, NODES)
        left = [f"{path}/{name_of(obj)}" for path in paths for obj in self.api.all(path)]
        left += [
            name_of(template)
            for template in self.api.all(TEMPLATES)
            if template["metadata"].get("ownerReferences")
        ]
        return next(iter(left + [instance.id for instance in self.world.ec2.living()]), None)

    def _unsettled(self):
        api, sizes = self.api, Counter()
        for path in (MACHINES, SETS, CAPI_MACHINES, CAPI_SETS, AWS_MACHINES):
            yield from (f"{path}/{name_of(obj)} is being deleted" for obj in api.all(path) if is_deleted(obj))
        names = {name_of(obj) for path in (MACHINES, CAPI_MACHINES) for obj in api.all(path)} - self.strays
        for name in sorted(names):
            objects = self.objects(name)
            yield from (
                f"{name} is not Running" for f in objects if f.get("status", {}).get("phase") != "Running"
            )
            if len({owner_of(obj) for obj in objects}) > 1 and api.get(SETS, owner_of(objects[-1])):
                yield f"the objects of {name} have different owners"
            sizes[owner_of(objects[-1])] += 1
            if len(objects) == 1 and self.world.mirrors and api.get(SETS, owner_of(objects[0])):
                yield f"{name} has no mirror"
        if sorted(instance.tags["Name"] for instance in self.world.ec2.living()) != sorted(names):
            yield "the instances are not those of the Machines"
        for name in sorted({name_of(obj) for path in (SETS, CAPI_SETS) for obj in api.all(path)}):
            sides = [side for path in (SETS, CAPI_SETS) if (side := api.get(path, name))]
            wanted = {side["spec"]["replicas"] for side in sides}
            said = {side.get("status", {}).get("replicas") for side in sides}
            if not wanted == said == {sizes[name]}:
                yield f"the set {name} wants {wanted}, says {said}, and has {sizes[name]}"
        for path, other in ((SETS, CAPI_SETS), (MACHINES, CAPI_MACHINES)) if self.world.mirrors else ():
            for obj in (obj for obj in api.all(path) if name_of(obj) not in self.strays):
                yield from self._unsynchronized(obj, api.get(other, name_of(obj)))
        for pool in api.all(POOLS):
            roles = [
                [k.partition("/")[2] for k in n["metadata"]["labels"] if "node-role" in k]
                for n in api.all(NODES)
            ]
            homes = Counter(tuple(sorted(set(role) - {"worker"})) or ("worker",) for role in roles if role)
            if pool.get("status", {}).get("machineCount") != homes[name_of(pool),]:
                yield f"the pool {name_of(pool)} is miscounted"

    def _unsynchronized(self, mapi, capi):
        name, desired_api, status = name_of(mapi), mapi["spec"]["authoritativeAPI"], mapi.get("status", {})
        conditions = {condition["type"]: condition["status"] for condition in status.get("conditions", [])}
        if authority_of(mapi) != desired_api or capi is None or conditions.get("Synchronized") != "True":
            yield f"{name} has not passed to {desired_api}, or is not in sync"
        elif ("cluster.x-k8s.io/paused" in capi["metadata"].get("annotations", {})) != (
            desired_api == "MachineAPI"
        ):
            yield f"the wrong side of {name} is paused"
        elif (
            status.get("synchronizedGeneration")
            != (mapi if desired_api == "MachineAPI" else capi)["metadata"]["generation"]
        ):
            yield f"{name} has the wrong synchronizedGeneration"
