"""Seeds in which a rollout could do harm, with faults all the while. They are judged by the pods that run."""

import asyncio
import contextlib
from datetime import timedelta

from engine import clock
from engine.sandbox.kube import MACHINES, NODES, SETS
from projections.findings.diagnosis import findings
from tests.sandbox.objects import HEALTH_CHECKS, MACHINE_CONFIGURATIONS, health_check
from tests.simulation.api_server import merge
from tests.simulation.checks import is_deleted, name_of
from tests.simulation.clocks import DAY, HOUR
from tests.simulation.hosts import PODS, ready
from tests.simulation.rollout_checks import SET_LABEL, is_inside
from tests.simulation.rollout_world import HOLD, NEW, OLD, RolloutWorld
from tests.simulation.stock import NO_SUCH_TYPE
from tests.simulation.workloads import TOLERATED

STORIES = [
    "nodes_take_no_pods",
    "pods_never_become_ready",
    "one_commit_changes_three_zones",
    "operator_moves_the_boot_image",
    "clock_runs_fast",
    "webhook_drops_a_field",
    "max_age_is_meant_as_a_month",
    "hold_is_mistyped",
    "held_pod_lands_on_a_spare",
    "replacement_is_let_in_by_hand",
    "volume_is_to_be_kept",
    "failed_attempt_meets_a_health_check",
    "pods_do_not_fit_the_new_nodes",
    "pods_fail_later",
    "pods_are_unready_just_then",
    "bad_template_is_reverted",
    "one_commit_changes_three_zones",
]
UNDER_BOTH_APIS = ("nodes_take_no_pods", "pods_never_become_ready", "one_commit_changes_three_zones")


def story_of(seed):
    return STORIES[seed // 13 % len(STORIES)]


class RiskyRollout(RolloutWorld):
    def __init__(self, seed):
        super().__init__(seed)
        self.story, chance = story_of(seed), self.random.random()
        if self.story == "failed_attempt_meets_a_health_check":
            pass  # the stand-ins have none
        elif chance < 0.5 or self.story == "volume_is_to_be_kept":
            self.run_beside_stock()
        elif self.story in UNDER_BOTH_APIS:
            self.is_capi = self.mirrors and chance < 0.7
        else:
            self.lack_the_cluster_api()
        self.workloads.one_per_node = self.random.random() < 0.5
        self.names, self.old = [], set()

    async def tell(self):
        self.moves.append(self.story)
        await getattr(self, self.story)()

    # The stories

    async def nodes_take_no_pods(self):
        """They are Ready. The old Nodes have a taint of their own, which the pods tolerate."""
        await self.begin(self.random.choice([(2,), (1, 1)]))
        self.workloads.one_per_node = True
        fault = self.random.choice(["example.com/starting", "DiskPressure", "NetworkUnavailable"])
        self.hosts.fault_of = lambda instance: fault * (instance.type == NEW)
        self.change(NEW)
        await self.with_faults(400)
        assert not self.workloads.lacking(), "pods are down, since the new Nodes take none"
        await self.until_stalled(fault)
        self.change("m7a.xlarge")
        await self.until_replaced()

    async def pods_never_become_ready(self):
        await self.begin(self.random.choice([(3,), (1, 1, 1), (2, 1)]))
        self.workloads.works = lambda instance: instance.type != NEW
        self.change(NEW)
        await self.with_faults(150)
        await self.until_stalled("Deployment default/shop")
        self._move([self.faults.lose_log, self.faults.crash])
        await self.with_faults(100)
        assert self.workloads.lacking() == 1, f"{self.workloads.lacking()} of three pods are down"
        if self.random.random() < 0.5:  # as `rollout resume` does
            self.workloads.forgive()
            for name in self.names:
                self.annotate({"rollout-drain": None}, name)
            await self._until(lambda: len(self.left()) > 1 and "it does not go on", lambda: None)
        self.workloads.works = lambda instance: True
        self.workloads.stir()
        await self.until_replaced()

    async def pods_do_not_fit_the_new_nodes(self):
        """They come back on the other old Nodes, as long as there are any."""
        await self.begin(self.random.choice([(3,), (1, 1, 1)]))
        self.workloads.one_per_node = False
        self.workloads.fits = lambda instance: instance.type != NEW
        self.change(NEW)
        await self.with_faults(250)
        await self._until(lambda: len(self.left()) > 1 and "it does not go on", lambda: None)
        await self.wait(60)
        assert not self.workloads.lacking(), "pods are down, since they fit on no Node that is left"
        await self.until_stalled("have gathered on")

    async def pods_fail_later(self):
        """Well after the first drain, and before the second."""
        await self.begin(self.random.choice([(3,), (1, 1, 1)]))
        self.workloads.one_per_node = True
        self.edit_template(NEW)
        await self._until(lambda: len(self.left()) == 3 and "it does not begin", lambda: None)
        self.annotate({"rollout-paused": "true"})
        await self._until(self.workloads.lacking, lambda: None)
        await self.with_faults(60)
        self.workloads.fail_on(lambda instance: instance.type == NEW)
        left = self.left()
        self.annotate({"rollout-paused": None})
        self.change(NEW)
        await self.with_faults(120)
        assert self.left() == left, "it went on, though pods fail on the new Nodes"
        if left and self.workloads.lacking():
            await self.until_stalled("Deployment default/shop")

    async def pods_are_unready_just_then(self):
        """A database is away for a while, as a bad template goes out."""
        await self.begin((3,))
        self.workloads.one_per_node = True
        self.workloads.fail_on(lambda instance: True)
        self.change(NEW)
        await self.with_faults(120)
        assert len(self.left()) >= 2, "it went on while no pod could show that the new Nodes work"
        self.workloads.works = lambda instance: True
        self.workloads.stir()
        await self.until_replaced()

    async def bad_template_is_reverted(self):
        await self.begin(self.random.choice([(2,), (1, 1)]))
        self.workloads.one_per_node = True
        self.workloads.works = lambda instance: instance.type != NEW
        self.change(NEW)
        await self.with_faults(60)
        await self.until_stalled("Deployment default/shop")
        self.change(OLD)
        self.calm_down()

        def trouble():
            types = {instance.type for instance in self.ec2.living()}
            return self.workloads.lacking() or (types != {OLD} and f"{types} are left")

        await self._until(trouble, lambda: None)

    async def one_commit_changes_three_zones(self):
        await self.begin(self.random.choice([(1, 1, 1), (1, 1, 1), (2, 2)]))
        self.change(NEW)
        await self.with_faults(60)
        await self.until_replaced()

    async def operator_moves_the_boot_image(self):
        managers = [
            {"resource": "machinesets", "apiGroup": "machine.openshift.io", "selection": {"mode": "All"}}
        ]
        status = {"managedBootImagesStatus": {"machineManagers": managers}}
        self.api.create(MACHINE_CONFIGURATIONS, {"metadata": {"name": "cluster"}, "status": status})
        await self.begin((1, 1))
        self.change(OLD, "ami-2")
        await self.nothing_happens("after a new boot image")
        self.change(NEW, "ami-2")
        await self.until_replaced()

    async def clock_runs_fast(self):
        await self.begin((1,))
        if (error := self.random.choice([40 * DAY, 3 * HOUR])) > DAY:
            self.annotate({"max-age": "30d"})
        else:
            opens = clock.now() + timedelta(hours=2)
            self.annotate({"window": f"0 {opens.hour} * * * 4h"})
            self.change(NEW)
        await self.wait(10)
        host = self.faults.leader().host_clock
        before, host.error = host.error, error
        self.api.patch(NODES, name_of(self.api.all(NODES)[0]), {"metadata": {"labels": {"any": "event"}}})
        await self.wait(5)
        host.error = before
        await self.nothing_happens("by a wrong clock")

    async def webhook_drops_a_field(self):
        def create(collection, body, create=self.api.create):
            if collection == MACHINES:
                body = merge(body, {"spec": {"providerSpec": {"value": {"blockDevices": [{"ebs": disk}]}}}})
            return create(collection, body)

        disk = {"volumeSize": 120, "volumeType": "gp3"}
        await self.begin((1,), blockDevices=[{"ebs": disk}])
        self.api.create = create
        self.edit_provider(blockDevices=[{"ebs": disk | {"throughputMib": 500}}])
        await self.with_faults(200)
        assert self.left() and len(self.ec2.instances) == 2, "Machines are replaced again and again"
        await self.until_stalled("the cluster does not know a field")

    async def max_age_is_meant_as_a_month(self):
        await self.begin((1,))
        self.annotate({"max-age": "1m"})
        await self.nothing_happens("for a max-age of 1m")

    async def hold_is_mistyped(self):
        await self.begin((1,))
        (machine,), (node,) = self.api.all(MACHINES), self.api.all(NODES)
        path, name, part, key = self.random.choice(
            [
                (SETS, "web", "annotations", "machinelog.io/pause"),
                (SETS, "web", "annotations", "machinelog.io/maintenance-window"),
                (SETS, "web", "labels", "machinelog.io/rollout-paused"),
                (MACHINES, name_of(machine), "labels", HOLD),
                (MACHINES, name_of(machine), "annotations", "machinelog.io/keep"),
                (NODES, name_of(node), "labels", HOLD),
            ]
        )
        self.api.patch(path, name, {"metadata": {part: {key: "true"}}})
        await self.wait(10)
        self.change(NEW)
        await self.nothing_happens(f"despite {key} among the {part}")
        await self.until_finding("InvalidSpec", key)
        self.api.patch(path, name, {"metadata": {part: {key: None}}})
        await self.until_replaced()

    async def held_pod_lands_on_a_spare(self):
        spare = await self.pause_with_a_replacement()
        node = spare["status"]["nodeRef"]["name"]
        self.api.create(
            PODS, {"metadata": {"name": "job", "annotations": {HOLD: "true"}}, "spec": {"nodeName": node}}
        )
        self.annotate({"rollout-paused": None, "rollout-aborted": "true"})
        await self.with_faults(100)
        assert self.api.get(PODS, "job"), "a pod that asked not to be disrupted was evicted"
        self.api.delete(PODS, "job")
        await self._until(lambda: self.api.get(MACHINES, name_of(spare)) and "the spare stays", lambda: None)

    async def replacement_is_let_in_by_hand(self):
        name = name_of(await self.pause_with_a_replacement())
        if self.random.random() < 0.5:
            self.faults.crash()
        self.api.patch(MACHINES, name, {"metadata": {"labels": {SET_LABEL: "web"}}})
        await self.wait(self.random.choice([0, 20]))
        kept = {name_of(machine) for machine in self.api.all(MACHINES) if not is_deleted(machine)}
        self.api.delete(SETS, "web", "Orphan")
        await self.wait(3)
        kept &= {
            name_of(machine)
            for machine in self.api.all(MACHINES)
            if not is_deleted(machine) or name_of(machine) == name
        }
        await self.with_faults(100)
        assert kept <= set(map(name_of, self.api.all(MACHINES))), "a Machine that serves was deleted"
        self.checks.asked.add("all")
        for machine in self.api.all(MACHINES):
            self.api.delete(MACHINES, name_of(machine))

    async def volume_is_to_be_kept(self):
        data = {"deviceName": "/dev/sdb", "ebs": {"volumeSize": 100, "deleteOnTermination": False}}
        await self.begin((1,), blockDevices=[data])
        self.change(NEW)
        await self.nothing_happens("though a volume would be lost")
        for instance in self.ec2.living():  # as `aws ec2 modify-instance-attribute` does
            instance.volumes["/dev/sdb"] = False
        await self.until_replaced()

    async def failed_attempt_meets_a_health_check(self):
        await self.begin((2,))
        check = health_check("all", maxUnhealthy=1)
        check["spec"]["unhealthyConditions"] = [{"type": "Ready", "status": "Unknown", "timeout": "30s"}]
        self.api.create(HEALTH_CHECKS, check)
        self.change(NO_SUCH_TYPE)
        await self.with_faults(60)
        await self.until_stalled("InvalidParameterValue")
        sick = self.api.get(MACHINES, min(self.old))
        self.api.patch(NODES, sick["status"]["nodeRef"]["name"], {"status": ready("Unknown")})
        for _ in range(30):
            await self.wait(10)
            if name_of(sick) not in self.left():
                break
        assert name_of(sick) not in self.left(), "a sick Machine is not remediated"
        self.api.delete(HEALTH_CHECKS, "all")

    # Their steps

    async def begin(self, sizes, **provider):
        """Sets of these sizes with `rollout: auto`, and one pod of a Deployment on each Node."""
        self.names = ["web", "web-b", "web-c"][: len(sizes)]
        for name, size in zip(self.names, sizes, strict=True):
            made = self.new_set(name, size, deletePolicy=self.random.choice(["Random", "Newest"]))
            made["metadata"]["annotations"] = {
                "machinelog.io/rollout": "auto",
                "machinelog.io/max-surge": self.random.choice(["1", "1", "2"]),
            }
            if provider:
                made["spec"]["template"]["spec"]["providerSpec"]["value"] |= provider
            self.api.create(self.sets, made)
            self.checks.asked.add(name)
        self.hosts.taints = [{"key": TOLERATED, "effect": "NoSchedule"}] * self.random.randint(0, 1)
        await self._until(lambda: self.checks.unsettled() or self.hosts.is_starting(), lambda: None)
        self.workloads.deploy("shop", sum(sizes))
        await self._until(self.workloads.lacking, lambda: None)
        self.old = set(map(name_of, self.api.all(self.machines)))

    async def pause_with_a_replacement(self):
        await self.begin((1,))
        self.hosts.held.add("untaint")
        self.change(NEW)
        await self._until(lambda: len(self.api.all(NODES)) < 2 and "no replacement", lambda: None)
        self.annotate({"rollout-paused": "true"})
        self.hosts.held.clear()
        self.hosts.stir()
        await self._until(
            lambda: self.hosts.is_starting() or not self._spare().get("status", {}).get("nodeRef"),
            lambda: None,
        )
        return self._spare()

    def _spare(self):
        return next(machine for machine in self.api.all(MACHINES) if not is_inside(machine))

    def change(self, type, image="ami-1"):
        for name in self.names:
            self.edit_template(type, image, name)

    def edit_provider(self, **value):
        self.api.patch(SETS, "web", {"spec": {"template": {"spec": {"providerSpec": {"value": value}}}}})

    def left(self):
        return sorted(
            self.old
            & {name_of(machine) for machine in self.api.all(self.machines) if not is_deleted(machine)}
        )

    async def with_faults(self, seconds):
        async def noise():
            for _ in range(self.random.randint(0, 4)):
                await asyncio.sleep(self.random.uniform(0, 20))
                self._move(self.faults.moves())

        faults = asyncio.create_task(noise())
        for _ in range(seconds // 10):
            await self.wait(10)
        faults.cancel()
        with contextlib.suppress(asyncio.CancelledError):
            await faults
        for _ in range(3):
            self.faults.relent()
        for process in self.processes:
            process.dies_after = None

    async def nothing_happens(self, why):
        await self.with_faults(120)
        assert len(self.ec2.instances) == len(self.left()) == len(self.old), f"a Machine was replaced {why}"

    async def until_replaced(self):
        self.calm_down()

        def trouble():
            return (
                self.checks.unsettled() or (self.left() and f"{self.left()} stay") or self.workloads.lacking()
            )

        await self._until(trouble, lambda: None)
        await self._rest()

    async def until_stalled(self, words):
        await self.until_finding("RolloutStalled", words)

    async def until_finding(self, code, words):
        def trouble():
            found = findings(self.faults.leader().leader.fleet)
            is_told = any(finding.code == code and words in finding.message for finding in found)
            return not is_told and f"no {code} says {words!r}: {[finding.message for finding in found]}"

        await self._until(trouble, lambda: None)
