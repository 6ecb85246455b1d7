"""The moves that may rightly cost a Machine its instance."""

import asyncio
import json

from engine.sandbox.kube import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, MACHINES, NAMESPACE, NODES, SETS
from projections.findings.diagnosis import findings
from statecharts.model import names
from tests.sandbox.objects import HEALTH_CHECKS, health_check
from tests.simulation.checks import authority_of, is_deleted, name_of
from tests.simulation.ec2 import Refusal
from tests.simulation.hosts import PODS, TAINT, ready
from tests.simulation.people import People

CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"


class RoughPeople(People):
    def moves(self):
        rough = [
            self.scale,
            self.delete_machine,
            self.delete_machine,
            self.delete_set,
            self.delete_with_hooks,
        ]
        rough += [
            self.add_pod,
            self.upset_node,
            self.upset_node,
            self.lose_instance,
            self.hold_hosts,
            self.pause,
        ]
        rough += [
            self.add_health_check,
            self.warn_of_spot,
            self.spoil_object,
            self.refuse_launches,
            self.stall,
        ]
        rough += [self.meddle_in_deletion] * 3 + [self.force_away, self.force_away, self.call_it_failed]
        return super().moves() + rough

    def interferences(self):
        return [*super().interferences(), self._delete, self.spoil_object]

    def _delete(self, path, found):
        if found:
            self.world.checks.asked.add(name_of(found))
        super()._delete(path, found)

    def scale(self):
        path, found = self.pick(SETS, CAPI_SETS)
        if found:
            self.world.checks.asked.add(name_of(found))
            self.patch(path, found, {"spec": {"replicas": self.random.randint(0, 3)}})

    def spoil_object(self, path=None, found=None):
        path, found = (path, found) if path == MACHINES else self.pick(MACHINES)
        self.patch(path, found, {"spec": {"taints": "none"}})
        self.for_a_while(lambda: self.patch(path, found, {"spec": {"taints": None}}))

    def delete_set(self):
        path, found = self.pick(SETS, CAPI_SETS)
        if found:
            # A stray that is orphaned before anyone has seen it is a Machine like any other.
            has_strays = any(self.api.get(MACHINES, stray) for stray in self.world.checks.strays)
            policy = None if has_strays else self.random.choice([None, "Orphan"])
            self.api.delete(path, name_of(found), policy)
            if not policy:
                self.world.checks.asked.add(name_of(found))
            else:
                self.world.after_faults.append(lambda: self._delete_unborn_orphans(name_of(found)))

    def _delete_unborn_orphans(self, set_name):
        """Without its set, a Machine that has no AWSMachine yet gets none. Its finding says to delete it."""
        for machine in self.api.all(CAPI_MACHINES):
            if (name := name_of(machine)).startswith(f"{set_name}-") and not self.api.get(AWS_MACHINES, name):
                self._follow_findings(name)

    def _follow_findings(self, name):
        codes = {finding.code for finding in findings(self.world.faults.leader().leader.fleet, name)}
        if codes & {"StrayMirror", "ProvisioningStalled"}:
            self._delete(CAPI_MACHINES, self.api.get(CAPI_MACHINES, name))

    def delete_machine(self):
        self._delete(*self.pick(MACHINES, MACHINES, CAPI_MACHINES, AWS_MACHINES))

    def delete_with_hooks(self):
        path, found = self.pick(MACHINES, CAPI_MACHINES, where=self._is_at_rest)
        if found:
            path, found = self.authoritative(path, found)
            self._hook(path, found, self.random.choice(["preDrain", "preTerminate"]), is_in_time=True)
            self._delete(path, found)

    def _is_at_rest(self, machine):
        mapi = self.api.get(MACHINES, name_of(machine))
        parts = [
            *self.world.checks.objects(name_of(machine)),
            self.api.get(AWS_MACHINES, name_of(machine)) or machine,
        ]
        is_settled = not mapi or authority_of(mapi) == mapi["spec"].get("authoritativeAPI")
        return is_settled and not any(map(is_deleted, parts)) and machine.get("status", {}).get("nodeRef")

    def _hook(self, path, found, stage, is_in_time=False, longest=12):
        def put(owner):
            hooks = {"spec": {"lifecycleHooks": {stage: owner and [{"name": "backup", "owner": owner}]}}}
            marks = {"metadata": {"annotations": {names.CAPI_HOOK_PREFIXES[stage] + "backup": owner}}}
            self.patch(path, found, hooks if path == MACHINES else marks)

        def remove():
            self.world.checks.hooks.discard(name_of(found))
            put(None)
            for other, mirror in (
                (collection, self.api.get(collection, name_of(found)))
                for collection in (MACHINES, CAPI_MACHINES)
            ):
                key = names.CAPI_HOOK_PREFIXES[stage] + "backup"
                gone = (
                    {"spec": {"lifecycleHooks": {stage: None}}}
                    if other == MACHINES
                    else {"metadata": {"annotations": {key: None}}}
                )
                self.patch(other, mirror, gone)

        put("storage")
        if is_in_time:
            self.world.checks.hooks.add(name_of(found))
        self.for_a_while(remove, longest)

    def meddle_in_deletion(self):
        """A hook, a Node or a second instance turns up when the deletion is under way."""
        path, found = self.pick(MACHINES, CAPI_MACHINES)
        if found is None:
            return
        path, found = self.authoritative(path, found)
        own = [instance for instance in self.world.ec2.living() if instance.tags["Name"] == name_of(found)]

        def register():
            for instance in own[: not any(self.api.get(NODES, instance.host) for instance in own)]:
                self.world.hosts.register(instance)
                self.world.after_faults.append(lambda instance=instance: self._remove_node_of(instance))

        def plant():
            for instance in own[:1]:
                double = self.world.ec2.launch(dict(instance.tags), is_planted=True)
                self.world.after_faults.append(lambda double=double: self.world.ec2.end(double))

        def plant_once_the_node_is_deleted(collection, new):
            if collection == NODES and own and name_of(new) == own[0].host and is_deleted(new):
                plant()
                return True
            return False

        if (
            own
            and (node := self.api.get(NODES, own[0].host))
            and not is_deleted(node)
            and self.random.random() < 0.3
        ):
            self.patch(NODES, node, {"metadata": {"finalizers": ["example.com/keep"]}})
            self.world.triggers.append(plant_once_the_node_is_deleted)
            self.for_a_while(lambda: self._drop_finalizer(NODES, node), 60)
        kept = [*found["metadata"].get("finalizers", []), "example.com/keep"]
        self.patch(
            path, found, {"metadata": {"finalizers": sorted(set(kept))}} if not is_deleted(found) else {}
        )
        self._delete(path, found)
        moves = [
            register,
            plant,
            *(lambda s=s: self._hook(path, found, s) for s in ("preDrain", "preTerminate")),
        ]
        self.for_a_while(self.random.choice(moves), self.random.choice([0.2, 8]))
        self.for_a_while(lambda: self._drop_finalizer(path, found), 25)

    async def register_at_the_worst_times(self):
        """While a hook holds its deleted Machine, and again once it was removed. Chance seldom does that."""
        hosts, made = self.world.hosts, self.create_machine()
        hosts.held.add("register")
        await asyncio.sleep(10)
        own = [instance for instance in self.world.ec2.living() if instance.tags["Name"] == name_of(made)]
        if own and (now := self.api.get(MACHINES, name_of(made))) and not is_deleted(now):
            kept = [*now["metadata"].get("finalizers", []), "example.com/keep"]
            self.patch(MACHINES, now, {"metadata": {"finalizers": kept}})
            self._hook(MACHINES, made, "preTerminate")
            self._delete(MACHINES, made)
            for pause in (2, 25):
                await asyncio.sleep(pause)
                if not self.api.get(NODES, own[0].host):
                    hosts.register(own[0])
            await asyncio.sleep(5)
            self._drop_finalizer(MACHINES, made)
            self.world.after_faults.append(lambda: self._remove_node_of(own[0]))
        hosts.held.discard("register")
        hosts.stir()

    async def hold_and_meddle(self):
        """A late hook and a second instance, each at the one step of a deletion that it turns back."""
        made, ec2 = self.create_machine(), self.world.ec2
        await asyncio.sleep(12)
        own = [instance for instance in ec2.living() if instance.tags["Name"] == name_of(made)]
        if not own or not (node := self.api.get(NODES, own[0].host)) or is_deleted(node):
            return
        self.patch(
            NODES, node, {"spec": {"taints": [TAINT]}, "metadata": {"finalizers": ["example.com/keep"]}}
        )
        await asyncio.sleep(3)
        self.world.away.add("ec2")
        self._delete(MACHINES, made)
        await asyncio.sleep(5)
        self._hook(*self.authoritative(MACHINES, made), "preTerminate")
        await asyncio.sleep(1)
        self.world.away.discard("ec2")
        self.relent()
        await asyncio.sleep(25)
        double = ec2.launch(dict(own[0].tags), is_planted=True)
        self.world.after_faults.append(lambda: ec2.end(double))
        await asyncio.sleep(20)
        self._drop_finalizer(NODES, node)

    def _drop_finalizer(self, path, found, finalizer="example.com/keep"):
        if now := self.api.get(path, name_of(found)):
            left = [other for other in now["metadata"].get("finalizers", []) if other != finalizer]
            self.patch(path, now, {"metadata": {"finalizers": left}})

    def _remove_node_of(self, instance):
        if instance.state == "terminated" and not self.world.checks.objects(instance.tags["Name"]):
            self._delete(NODES, self.api.get(NODES, instance.host))

    def force_away(self):
        """By removing the finalizers. Whoever does that must clear up the instance and the Node."""
        if self.random.random() < 0.3:
            self.call_it_failed()
        _, found = self.pick(MACHINES, CAPI_MACHINES)

        def remove():
            self.world.checks.forced.add(name := name_of(found))
            for path in (MACHINES, CAPI_MACHINES, AWS_MACHINES)[: self.random.choice([1, 3, 3])]:
                self.patch(path, self.api.get(path, name), {"metadata": {"finalizers": None}})
                self._delete(path, found)
            former = self.world.ec2.living()
            self.world.after_faults.append(lambda: clear_up(name, former))

        def clear_up(name, former):
            self._follow_findings(name)  # a mirror may be left, whole or half made
            now = self.world.checks.objects(name)
            # A creation that is repeated after the log was lost can give a new Machine that name.
            own = {obj["spec"].get("providerID") for obj in now}
            for instance in self.world.ec2.instances.values():
                is_superseded = instance in former and all(own) and instance.provider_id not in own
                if instance.tags["Name"] == name and (not now or is_superseded):
                    self.world.ec2.end(instance)
                    self._remove_node_of(instance)

        if found:
            self.for_a_while(remove, 0.5)

    def call_it_failed(self):
        """And take it back, as a restore of etcd would."""
        path, found = self.pick(MACHINES)
        self.patch(path, found, {"status": {"phase": "Failed"}}, "status")
        self.for_a_while(lambda: self.patch(path, found, {"status": {"phase": None}}, "status"), 6)

    def add_pod(self):
        _, found = self.pick(MACHINES, CAPI_MACHINES, where=self._is_at_rest)
        node = found and self.api.get(NODES, found["status"]["nodeRef"]["name"])
        if node and not node["spec"].get("unschedulable"):
            meta = {"name": f"pod{next(self._numbers)}", "labels": {"budget": ""}}
            pod = self.api.create(PODS, {"metadata": meta, "spec": {"nodeName": name_of(node)}})
            self.for_a_while(lambda: self.patch(PODS, pod, {"metadata": {"labels": None}}), 20)
            if self.random.random() < 0.5:
                self._delete(*self.authoritative(MACHINES, found))

    def upset_node(self):
        _, node = self.pick(NODES)
        if node and self.random.random() < 0.6:
            self.patch(NODES, node, {"status": ready("Unknown")})
            self.for_a_while(lambda: self.patch(NODES, node, {"status": ready("True")}))
        if node and self.random.random() < 0.5:
            self.for_a_while(lambda: self.patch(NODES, node, {"spec": {"taints": [TAINT]}}), 2)

    def lose_instance(self):
        if living := self.world.ec2.living():
            self.world.ec2.end(self.random.choice(living))

    def hold_hosts(self, step=None, longest=12):
        hosts, step = self.world.hosts, step or self.random.choice(["boot", "register", "untaint"])
        hosts.held.add(step)
        self.for_a_while(lambda: (hosts.held.discard(step), hosts.stir()), longest)

    def stall(self):
        self.hold_hosts(self.random.choice(["boot", "register"]), 70)
        self.create_machine()

    def refuse_launches(self):
        ec2 = self.world.ec2
        ec2.refusal = self.random.choice(
            [
                Refusal("InsufficientInstanceCapacity", 500),
                Refusal("InvalidParameterValue", 400),
                Refusal("InternalError", 500, after_acting=self.random.random() < 0.5),
            ]
        )
        self.for_a_while(lambda: setattr(ec2, "refusal", None))
        made = self.create_machine()
        self.for_a_while(lambda: self.edit(MACHINES, made), 3)

    def add_health_check(self):
        self.world.checks.asked.add("all")
        rules = [{"type": "Ready", "status": "Unknown", "timeout": "3s"}]
        self.api.create(HEALTH_CHECKS, health_check(f"check{next(self._numbers)}", unhealthyConditions=rules))

    def warn_of_spot(self):
        if (living := self.world.ec2.living()) and "MACHINELOG-inbox-demo" in self.world.nats.streams:
            if (instance := self.random.choice(living)).spot:
                self.world.checks.asked.add(instance.tags["Name"])
            detail = {"instance-id": instance.id}
            notice = {"detail-type": "EC2 Spot Instance Interruption Warning", "detail": detail}
            self.world.nats.publish("machinelog.demo.inbox", json.dumps(notice).encode())

    def pause(self):
        if not self.api.get(CONFIG_MAPS, "machinelog"):
            switch = self.api.create(
                CONFIG_MAPS, {"metadata": {"name": "machinelog"}, "data": {"paused": "true"}}
            )
            self.for_a_while(lambda: self._delete(CONFIG_MAPS, switch))
