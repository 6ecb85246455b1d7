"""A seed in which one set is rolled out, with faults and a meddling user all the while."""

import math
import time
from datetime import timedelta
from functools import partial

from engine import clock
from engine.sandbox import manifests
from engine.sandbox.kube import CLUSTER_VERSIONS, NODES, POOLS, SETS
from projections.findings.diagnosis import findings
from tests.simulation.checks import name_of
from tests.simulation.hosts import BROKEN_IMAGE, PODS, ready
from tests.simulation.rollout_checks import RolloutChecks
from tests.simulation.rollout_world import HOLD, NEW, OLD, RolloutWorld
from tests.simulation.stock import NO_SUCH_TYPE
from tests.simulation.workloads import app_of


class MeddledRollout(RolloutWorld):
    def __init__(self, seed):
        super().__init__(seed)
        choose = self.random.choice
        if self.random.random() < 0.4:
            self.run_beside_stock()
        self.checks.asked.add("web")
        self.surge, replicas = choose(["1", "1", "2", "50%"]), self.random.randint(1, 4)
        api = choose(["MachineAPI", "MachineAPI", "ClusterAPI"]) if self.mirrors else "MachineAPI"
        self.is_capi = api == "ClusterAPI"
        most = math.ceil((replicas + 2) / 2) if self.surge == "50%" else int(self.surge)
        self.judge = RolloutChecks(self, replicas, most, choose([0, 0, 8]), api)
        self.is_plain = True  # so that each Machine takes exactly one launch to replace

    def stored(self, collection, old, new):
        super().stored(collection, old, new)
        self.judge.stored(collection, old, new)

    async def tell(self):
        await self._roll()
        await self._rest()
        if self.random.random() < 0.3:  # the set goes in the middle of another
            self._template(OLD)
            self.annotate({"rollout": "auto"})
            await self.wait(self.random.uniform(0, 10))

    async def _roll(self):
        self._create_sets()
        await self._until(self.checks.unsettled, lambda: None)
        old = {name_of(member) for member in self.judge.members()}
        if self.random.random() < 0.7:
            self.workloads.deploy("shop", self.random.randint(1, 4))
        for _ in range(self.random.choice([0, 0, 1, 2])):
            self._move([self.pause, self.update, self.close_window])
        ask = self._move([self.change_template] * 3 + [self.start_once, self.replace_all, self.retire_all])
        meddling = [
            self.scale,
            self.pause,
            self.abort,
            self.hold,
            self.update,
            self.close_window,
            self.close_window,
            self.upset_node,
            self.break_template,
            self.misspell,
            self.block_drain,
        ]
        for _ in range(self.random.randint(1, 6)):
            await self.wait(self.random.choice([0.05, 1, 6, 15]) * self.random.random())
            if story := self._move(self.faults.moves() if self.random.random() < 0.4 else meddling):
                await story
        await self.wait(self.random.choice([0, 25, 60]))
        for _ in range(3):
            self.people.relent()
            self.calm_down()
        ask()

        def trouble():
            left = [name_of(member) for member in self.judge.members() if name_of(member) in old]
            return self.checks.unsettled() or self.judge.leftover() or (left and f"{left} are not replaced")

        await self._until(trouble, self._resume_if_gathered)
        made = sum(self.judge.made.values())
        assert not self.is_plain or made == len(old), f"{made} replacements were made for {len(old)} Machines"
        self.ec2.events.clear()

    def _resume_if_gathered(self):
        """Pods that start during a rollout may all land on one old Node. The user sees that they fit."""
        nodes = [pod["spec"]["nodeName"] for pod in self.api.all(PODS) if app_of(pod) == "shop"]
        annotations = self.api.get(self.sets, "web")["metadata"].get("annotations", {})
        if (
            len(nodes) > 1
            and len(set(nodes)) == 1
            and "gathered" in annotations.get("machinelog.io/rollout-failure", "")
        ):
            self.annotate({"rollout-failure": None, "rollout-drain": None})

    def _create_sets(self):
        judge, choose = self.judge, self.random.choice
        spec = {"minReadySeconds": judge.min_ready, "deletePolicy": choose(["Random", "Newest", "Oldest"])}
        made = self.new_set("web", judge.replicas, **spec)
        if not self.is_capi and choose([True, False]):  # its Nodes get the selector's labels too
            labels = made["spec"]["selector"]["matchLabels"]
            made["spec"]["template"]["spec"]["metadata"] = {"labels": labels}
        made["metadata"]["annotations"] = {"machinelog.io/max-surge": self.surge}
        self.api.create(judge.sets, made)
        if self.random.random() < 0.3:
            masters = manifests.machine_set("masters", 1, manifests.provider_spec("ami-1"))
            masters["metadata"]["annotations"] = {"machinelog.io/rollout-start": f"{self._in(30)} all"}
            if choose([True, False]) or self.mirrors:
                masters["spec"]["template"]["metadata"]["labels"] = masters["spec"]["selector"][
                    "matchLabels"
                ] | {"machine.openshift.io/cluster-api-machine-role": "master"}
            else:
                boss = self.api.create("/apis/example.com/v1/bosses", {"metadata": {"name": "md"}})
                owner = {"kind": "MachineDeployment", "name": "md", "uid": boss["metadata"]["uid"]}
                masters["metadata"]["ownerReferences"] = [owner | {"controller": True}]
            self.api.create(SETS, masters)

    def _template(self, type, image="ami-1"):
        self.edit_template(type, image)
        self.type = type

    def _stop_for_a_while(self, reason, undo):
        def end():
            self.judge.stops.pop(reason, None)
            undo()

        self.judge.stops.setdefault(reason, time.monotonic())
        self.people.for_a_while(end, 70)

    # How the user asks. Each gives the way to ask again after an abort.

    type = OLD

    def change_template(self):
        self._template(NEW)
        return self._ask({"rollout": "auto"})

    def start_once(self):
        self._template(NEW)
        return self._ask({"rollout-start": self._in(self.random.choice([1, 1, 20]))})

    def replace_all(self):
        return self._ask({"rollout-start": f"{self._in(1)} all"})

    def retire_all(self):
        event = {"Code": "instance-retirement", "NotBefore": clock.now() + timedelta(days=9)}
        self.ec2.events = dict.fromkeys(self.ec2.instances, event)
        return self._ask({"rollout": "auto"})

    def _in(self, seconds):
        return f"{clock.now() + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"

    def _ask(self, request):
        def again():
            if not self.is_plain and "rollout-start" in request:
                self.annotate({"rollout-done": None})

        self.annotate(request)
        return again

    # How the user meddles

    def scale(self):
        judge, wanted = (
            self.judge,
            self.random.randint(max(self.judge.replicas - 2, 0), 2 + len(self.judge.made)),
        )
        wanted = min(wanted, 2 * judge.surge if self.surge == "50%" else 5)
        judge.spare += max(judge.replicas - wanted, 0)
        judge.replicas, self.is_plain = wanted, False
        self.api.patch(judge.sets, "web", {"spec": {"replicas": wanted}})

    def pause(self):
        self.annotate({"rollout-paused": "true"})
        self._stop_for_a_while("it is paused", partial(self.annotate, {"rollout-paused": None}))

    def abort(self):
        self.is_plain = False
        self.annotate({"rollout-aborted": "true"})
        self._stop_for_a_while("it is aborted", partial(self.annotate, {"rollout-aborted": None}))

    def misspell(self):
        self.annotate({"max-surge": "two"})
        self._stop_for_a_while("an annotation is bad", partial(self.annotate, {"max-surge": self.surge}))

    def close_window(self):
        self.annotate({"window": "0 12 25 12 * 1h"})
        self.people.for_a_while(partial(self.annotate, {"window": None}), 70)

    def update(self):
        def target(name):
            self.api.patch(POOLS, "worker", {"spec": {"configuration": {"name": name}}})

        def version(state):
            self.api.patch(CLUSTER_VERSIONS, "version", {"status": {"history": [{"state": state}]}}, "status")

        if not self.api.get(CLUSTER_VERSIONS, "version"):
            self.api.create(CLUSTER_VERSIONS, {"metadata": {"name": "version"}})
        if self.random.random() < 0.5:
            version("Partial")
            self._stop_for_a_while("the cluster is updating", partial(version, "Completed"))
        else:
            target("rendered-next")
            self.people.for_a_while(partial(target, "rendered-worker"), 70)

    def _pick_node(self):
        linked = [member for member in self.judge.members() if member.get("status", {}).get("nodeRef")]
        machine = self.random.choice(linked) if linked else None
        return machine, machine and self.api.get(NODES, machine["status"]["nodeRef"]["name"])

    def _pod(self, node, **meta):
        meta["name"] = f"pod-{len(self.moves)}"
        self.api.create(PODS, {"metadata": meta, "spec": {"nodeName": name_of(node)}})
        return lambda: self.api.get(PODS, meta["name"]) and self.api.delete(PODS, meta["name"])

    def hold(self):
        machine, node = self._pick_node()
        if not node or name_of(machine) in self.judge.held:
            return
        where = self.random.choice(
            [self.people.authoritative(self.judge.machines, machine), (NODES, node), None]
        )
        if where:
            self.people.patch(*where, {"metadata": {"annotations": {HOLD: "true"}}})
        undo = None if where else self._pod(node, annotations={HOLD: "true"})

        def release():
            del self.judge.held[name_of(machine)]
            if undo:
                undo()
            for path in (where[0], self.judge.machines) if where else ():
                self.people.patch(
                    path, self.api.get(path, name_of(where[1])), {"metadata": {"annotations": {HOLD: None}}}
                )

        self.judge.held[name_of(machine)], self.is_plain = time.monotonic(), False
        self.people.for_a_while(release, 70)

    def block_drain(self):
        _, node = self._pick_node()
        if node and not self.is_beside_stock and not node["spec"].get("unschedulable"):
            self.people.for_a_while(self._pod(node, labels={"budget": ""}), 70)

    def upset_node(self):
        for _ in range(2):
            if node := self._pick_node()[1]:
                self.api.patch(NODES, name_of(node), {"status": ready("Unknown")})
                self.people.for_a_while(
                    partial(self.people.patch, NODES, node, {"status": ready("True")}), 70
                )

    async def break_template(self):
        """Once the rollout has stopped and says so, the user reverts the template."""
        good, self.is_plain = self.type, False
        self.people.relent()
        self._template(*self.random.choice([(NO_SUCH_TYPE,), (good, BROKEN_IMAGE)]))
        for _ in range(60):
            await self.wait(2)
            if "RolloutStalled" in [finding.code for finding in findings(self.faults.leader().leader.fleet)]:
                self._move([self.faults.lose_log, self.faults.crash])
                await self.wait(15)
                break
        for _ in range(self.random.randint(0, 2)):
            self._move([self.pause, self.update, self.abort, self.close_window])
            await self.wait(self.random.uniform(0, 40))
        self._template(good)
        self.after_faults.append(self._remove_the_broken)

    def _remove_the_broken(self):
        """Those that the set itself made from the bad template."""
        for member in self.judge.members():
            instance = self.mistakes.instance_of(name_of(member))
            if member.get("status", {}).get("phase") == "Failed" or (
                instance and instance.image == BROKEN_IMAGE
            ):
                self.judge.spare += 1
                self.api.delete(self.judge.machines, name_of(member))
