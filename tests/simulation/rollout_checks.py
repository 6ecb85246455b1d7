"""The promises of a rollout, judged from what the API server stores and what its user has done."""

import time
from collections import Counter

from engine.sandbox.kube import CAPI_MACHINES, CAPI_SETS, MACHINES, NODES, SETS
from tests.simulation.checks import is_deleted, name_of, owner_of

SET_LABEL = "machine.openshift.io/cluster-api-machineset"
MARKS = ("machine.openshift.io/delete-machine", "cluster.x-k8s.io/delete-machine")
LAG = 15  # seconds for which a write may still rest on what was read before it


def is_marked(machine):
    return any(key in machine["metadata"].get("annotations", {}) for key in MARKS)


def is_inside(machine):
    return SET_LABEL in machine["metadata"].get("labels", {})


class RolloutChecks:
    """For the set web. The user's moves keep the first attributes current."""

    def __init__(self, world, replicas, surge, min_ready, api):
        self.world, self.api = world, world.api
        self.replicas, self.surge, self.min_ready = replicas, surge, min_ready
        self.sets, self.machines = (SETS, MACHINES) if api == "MachineAPI" else (CAPI_SETS, CAPI_MACHINES)
        self.stops = {}  # by reason: since when no Machine may be created or marked
        self.held = {}  # by Machine: since when
        self.spare = 0  # how many removals the user's scaling down accounts for
        self.joined = 0
        self.made = Counter()
        self._serving = {}  # by providerID: from when, and until when
        self._was_inside = set()

    def stored(self, collection, old, new):
        if collection == NODES:
            self._note_node(old, new)
        if collection == self.sets and new and name_of(new) == "web":
            assert new["spec"]["replicas"] == self.replicas, "spec.replicas was written"
        if collection in (MACHINES, CAPI_MACHINES) and new and not name_of(new).startswith("web-"):
            is_touched = is_marked(new) or is_deleted(new) or not is_inside(new)
            assert not is_touched or "all" in self.world.checks.asked, f"{name_of(new)} was touched"
        elif collection == self.machines and new and "all" not in self.world.checks.asked:
            self._judge(name_of(new), old, new)

    def _judge(self, name, old, new):
        if old is None and not is_inside(new):
            self._may_go_on(f"{name} was created")
            self.made[name] += 1
            assert len(self.outside()) <= self.surge, f"more replacements than the surge: {self.outside()}"
        elif old and is_inside(new) and not is_inside(old) and name not in self._was_inside:
            start, end = self._serving.get(
                self.world.checks.objects(name)[0]["spec"].get("providerID"), (0, 0)
            )
            now = time.monotonic()
            assert start and (end or now) - start >= self.min_ready and now - (end or now) <= LAG, (
                f"{name} joined the set, though its Node does not serve"
            )
            self._was_inside.add(name)
            self.joined += 1
        elif old and is_marked(new) and not is_marked(old):
            self._may_go_on(f"{name} was marked")
            assert time.monotonic() < self.held.get(name, float("inf")) + LAG, f"{name} was held, and marked"
        if old and is_deleted(new) and not is_deleted(old) and is_inside(new):
            if is_marked(new) and self.joined:
                self.joined -= 1
            else:
                assert self.spare, f"capacity dips: {name} is removed, and nothing has replaced it"
                self.spare -= 1

    def _may_go_on(self, what):
        for reason, since in self.stops.items():
            assert time.monotonic() < since + LAG, f"{what} while {reason}"

    def _note_node(self, old, new):
        id, now = (new or old)["spec"].get("providerID"), time.monotonic()
        serves = new and not new["spec"].get("taints") and new["status"]["conditions"][0]["status"] == "True"
        start, end = self._serving.get(id, (0, 0))
        if serves and (end or not start):
            self._serving[id] = now, 0
        elif start and not serves and not end:
            self._serving[id] = start, now

    def all(self):
        return [machine for machine in self.api.all(self.machines) if name_of(machine).startswith("web-")]

    def outside(self):
        return [name_of(machine) for machine in self.all() if not is_inside(machine)]

    def members(self):
        return [machine for machine in self.all() if owner_of(machine) and not is_deleted(machine)]

    def leftover(self):
        marked = [name_of(machine) for machine in self.all() if is_marked(machine)]
        return next((f"{name} is left outside or marked" for name in self.outside() + marked), None)
