"""A drain that pods hold up, and a judge of the pods that `diagnose` names for it.

The judge knows no rule of a drain. The pods named as not evictable must be those that the API server has
just refused to evict. Then it lets the named pods go, one by one and no others: the drain must stay held
until the last has gone, and must end within one such round for each order that the pods have.
"""

import asyncio
import random
import re

from engine.sandbox.kube import CAPI_MACHINES, MACHINES, NODES
from projections.findings.diagnosis import diagnosis
from tests.simulation.hosts import PODS, ready

BUDGETS = "/apis/policy/v1/namespaces/default/poddisruptionbudgets"
DAEMON_SETS = "/apis/apps/v1/namespaces/default/daemonsets"
RULES = CAPI_MACHINES.replace("machines", "machinedrainrules")
LOOK = 310  # seconds in which the daemon reads the pods of a lasting drain
RETRY = 15  # and in which it tries an eviction again
NAMED = re.compile(r"Pod default/([\w-]+) (cannot be evicted)?")

BUDGET, DRAIN = {"budget": ""}, "cluster.x-k8s.io/drain"
HANGS = {"finalizers": ["example.com/backup"]}


def owned_by(daemon_set):
    owner = {"apiVersion": "apps/v1", "kind": "DaemonSet", "name": daemon_set, "uid": "1", "controller": True}
    return {"ownerReferences": [owner]}


# The metadata of each pod that a Node may have. Those whose names begin with "done" have succeeded.
PODS_TO_DRAW = {
    "plain": {},
    "hangs": HANGS,
    "skipped": {"labels": BUDGET | {DRAIN: "skip"}},
    "job": {"labels": {DRAIN: "wait-completed"}},
    "done-job": {"labels": {DRAIN: "wait-completed"}},
    "done-hangs": HANGS,
    "mirror": {"labels": BUDGET, "annotations": {"kubernetes.io/config.mirror": "1"}},
    "agent": {"labels": BUDGET} | owned_by("agent"),
    "orphan": {"labels": BUDGET} | owned_by("gone"),
    "spared": {"labels": BUDGET | {"rule": "spared"}},
    "awaited": {"labels": {"rule": "awaited"}},
    "late": {"labels": BUDGET | {"rule": "late"}},
}
BEHAVIORS = {
    "spared": {"behavior": "Skip"},
    "awaited": {"behavior": "WaitCompleted"},
    "late": {"behavior": "Drain", "order": 5},
}


def has_held_drain(seed):
    return seed % 11 == 5


class HeldDrain:
    """It comes last and has its own dice, so the rest of its seed is as it would be without it."""

    def __init__(self, world):
        self.world, self.api, dice = world, world.api, random.Random(f"drain {world.seed}")
        self.is_cluster_api = world.mirrors and dice.random() < 0.7
        self.is_unreachable = dice.random() < 0.4
        self.pods = {name: meta for name, meta in PODS_TO_DRAW.items() if dice.random() < 0.6}
        self.pods["guarded"] = {"labels": BUDGET}
        if self.is_unreachable:
            self.pods |= {f"app-{number}": HANGS for number in range(10)}
        self._dice = dice

    async def play(self):
        (name,) = await self.world.mistakes.running(1, "ClusterAPI" if self.is_cluster_api else "MachineAPI")
        instance = self.world.mistakes.instance_of(name)
        self._create_objects(instance.host)
        self.api.delete(MACHINES, name)
        for _ in range(2 if self.is_cluster_api and "late" in self.pods else 1):
            await self.world.wait(LOOK)
            await self._judge(instance)
        assert instance.state != "running", "a pod that diagnose did not name holds the drain"

    def _create_objects(self, node):
        selector = {"matchExpressions": [{"key": "budget", "operator": "Exists"}]}
        budget = {"metadata": {"name": "none"}, "spec": {"maxUnavailable": 0, "selector": selector}}
        self.api.create(BUDGETS, budget)
        self.api.create(DAEMON_SETS, {"metadata": {"name": "agent"}})
        rule = {"apiVersion": f"cluster.x-k8s.io/{self.api.capi_version}", "kind": "MachineDrainRule"}
        for name, behavior in BEHAVIORS.items():
            spec = {"drain": behavior, "pods": [{"selector": {"matchLabels": {"rule": name}}}]}
            self.api.create(RULES, rule | {"metadata": {"name": name}, "spec": spec})
        for name, meta in self.pods.items():
            spec = {"nodeName": node, "tolerations": []}  # with these, the instance may end under it
            status = {"phase": "Succeeded" if name.startswith("done") else "Running"}
            self.api.create(PODS, {"metadata": {"name": name} | meta, "spec": spec, "status": status})
        if self.is_unreachable:
            self.api.patch(NODES, node, {"status": ready("Unknown")})

    async def _judge(self, instance):
        answer = diagnosis(self.world.faults.leader().leader.fleet)
        lines = [line for entry in (*answer.findings, *answer.waiting) for line in entry.evidence]
        named = dict(NAMED.findall("\n".join(lines)))
        blamed = sorted(name for name, words in named.items() if words)
        lately = asyncio.get_running_loop().time() - RETRY
        refused = sorted(name for name, time in self.api.refused.items() if time > lately)
        assert blamed == refused, f"diagnose blames the budgets of {blamed}; the API server refuses {refused}"
        others = sorted(named.keys() - blamed)
        self._dice.shuffle(others)
        asked = set(self.api.refused)
        for name in blamed + others:
            is_held = instance.state == "running" and self.api.refused.keys() == asked
            assert is_held, f"diagnose names the pod {name}, which does not hold the drain"
            self._let_go(name)
            await self.world.wait(RETRY)

    def _let_go(self, name):
        self.api.patch(PODS, name, {"metadata": {"finalizers": None}})
        if self.api.get(PODS, name):
            self.api.delete(PODS, name)
