"""What people, and bad luck, do to a cluster. Each move may be undone later, and is at the latest by `relent`."""

import asyncio
import itertools
import json

from engine.demo.undeletable_machine import leftover
from engine.sandbox import capi_manifests, manifests
from engine.sandbox.kube import (
    AWS_MACHINES,
    CAPI_MACHINES,
    CAPI_SETS,
    HEALTH_CHECKS,
    MACHINES,
    NAMESPACE,
    NODES,
    SETS,
    TEMPLATES,
)
from statecharts import names
from tests.simulation.checks import authority_of, is_deleted, name_of, owner_of
from tests.simulation.hosts import PODS, TAINT, ready

APIS = ("MachineAPI", "ClusterAPI")
CONFIG_MAPS = f"/api/v1/namespaces/{NAMESPACE}/configmaps"


class Undoing:
    def __init__(self, world):
        self.world, self.api, self.random = world, world.api, world.random
        self._undos = []

    def for_a_while(self, undo, longest=12):
        def once():
            if undo in self._undos:
                self._undos.remove(undo)
                undo()

        self._undos.append(undo)
        asyncio.get_running_loop().call_later(self.random.uniform(0.02, longest), once)

    def relent(self):
        while self._undos:
            self._undos.pop()()


class People(Undoing):
    def __init__(self, world):
        super().__init__(world)
        self._numbers = itertools.count(1)

    def moves(self, are_gentle):
        """The gentle ones never ask for an instance to end."""
        gentle = [
            self.create_set,
            self.create_machine,
            self.grow,
            self.edit,
            self.relabel_node,
            self.forge_csr,
        ]
        if self.world.mirrors:
            gentle += [self.create_capi_set, self.adopt, self.spoil_conversion, self.delete_mirror_set]
            gentle += [self.migrate] * 5 + [self.edit_in_handover, self.leave_stray]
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
        return gentle if are_gentle else gentle + rough + [self.meddle_in_deletion] * 2

    def pick(self, *paths, where=lambda each: not is_deleted(each)):
        found = [(path, each) for path in paths for each in self.api.all(path) if where(each)]
        found = [(path, each) for path, each in found if name_of(each) not in self.world.checks.strays]
        return self.random.choice(found) if found else (None, None)

    def patch(self, path, each, changes, part=""):
        if (
            each
            and (now := self.api.get(path, name_of(each)))
            and now["metadata"]["uid"] == each["metadata"]["uid"]
        ):
            self.api.patch(path, name_of(each), changes, part)

    def ruling(self, path, each):
        """The face to edit."""
        mapi, capi = (SETS, CAPI_SETS) if path in (SETS, CAPI_SETS) else (MACHINES, CAPI_MACHINES)
        own, twin = self.api.get(mapi, name_of(each)), self.api.get(capi, name_of(each))
        return (capi, twin) if twin and (not own or authority_of(own) == "ClusterAPI") else (mapi, own)

    def provider(self):
        return manifests.provider_spec("ami-1", **self.random.choice([{}, {"spotMarketOptions": {}}]))

    def wish(self):
        return self.random.choice(APIS if self.world.mirrors else APIS[:1])

    def create_set(self):
        name, size = f"set{next(self._numbers)}", self.random.randint(1, 2)
        found = manifests.machine_set(name, size, self.provider(), authoritativeAPI=self.wish())
        found["spec"]["template"]["spec"]["authoritativeAPI"] = self.wish()
        self.api.create(SETS, found)

    def create_capi_set(self):
        name = f"set{next(self._numbers)}"
        self.api.create(TEMPLATES, capi_manifests.template(name, "ami-1"))
        self.api.create(CAPI_SETS, capi_manifests.machine_set(name, self.random.randint(1, 2)))

    def create_machine(self):
        found = manifests.machine(f"lone{next(self._numbers)}", self.provider(), authoritativeAPI=self.wish())
        return self.api.create(MACHINES, found)

    def adopt(self):
        _, found = self.pick(
            CAPI_SETS, where=lambda e: not is_deleted(e) and not self.api.get(SETS, name_of(e))
        )
        if found:
            self.api.create(
                SETS, manifests.machine_set(name_of(found), 3, self.provider(), authoritativeAPI=self.wish())
            )

    def grow(self):
        path, found = self.pick(SETS, CAPI_SETS)
        faces = [self.api.get(each, name_of(found)) for each in (SETS, CAPI_SETS)] if found else []
        if found and all(authority_of(each) != "Migrating" for each in faces if each):
            path, found = self.ruling(path, found)
            if path == CAPI_SETS or authority_of(found) == "MachineAPI":
                self.patch(path, found, {"spec": {"replicas": found["spec"]["replicas"] + 1}})

    def scale(self):
        self.patch(*self.pick(SETS, CAPI_SETS), {"spec": {"replicas": self.random.randint(0, 3)}})

    def edit(self, path=None, found=None):
        path, found = (path, found) if found else self.pick(SETS, MACHINES)
        value = self.random.choice(
            [{"tags": [{"name": "n", "value": str(next(self._numbers))}]}, {"keyName": "k"}]
        )
        spec = {"spec": {"providerSpec": {"value": value}}}
        self.patch(path, found, {"spec": {"template": spec}} if path == SETS else spec)

    def migrate(self):
        path, found = self.pick(SETS, MACHINES)
        if found:
            was = found["spec"]["authoritativeAPI"]
            self.patch(path, found, {"spec": {"authoritativeAPI": APIS[was == APIS[0]]}})
            if self.random.random() < 0.3:
                self.for_a_while(lambda: self.patch(path, found, {"spec": {"authoritativeAPI": was}}), 0.6)
        return path, found

    def edit_in_handover(self):
        path, found = self.migrate()

        def interfere(collection, new):
            if collection != path or name_of(new) != name_of(found) or authority_of(new) != "Migrating":
                return False
            moves = [self.edit, self._pause_again] + [self._delete] * (not self.world.checks.spares_instances)
            move = self.random.choice(moves)
            self.for_a_while(lambda: move(path, found), 0.3)
            return True

        if found:
            self.world.triggers.append(interfere)

    def _pause_again(self, path, found):
        twin_path, own = {SETS: CAPI_SETS, MACHINES: CAPI_MACHINES}[path], self.api.get(path, name_of(found))
        if own and authority_of(own) == "Migrating":
            twin = self.api.get(twin_path, name_of(found))
            self.patch(twin_path, twin, {"metadata": {"annotations": {names.PAUSED_ANNOTATION: ""}}})
            if twin:  # it may come too late for the handover to see
                self.world.after_faults.append(lambda: self._unpause(path, twin_path, twin))

    def _unpause(self, path, twin_path, twin):
        own = self.api.get(path, name_of(twin))
        if not own or authority_of(own) == "ClusterAPI":
            self.patch(twin_path, twin, {"metadata": {"annotations": {names.PAUSED_ANNOTATION: None}}})

    def spoil_conversion(self):
        path, found = self.pick(SETS, MACHINES)
        self._change_for_a_while(path, found, {"deviceIndex": 1}, {"deviceIndex": None})

    def spoil_object(self):
        path, found = self.pick(MACHINES)
        self.patch(path, found, {"spec": {"taints": "none"}})
        self.for_a_while(lambda: self.patch(path, found, {"spec": {"taints": None}}))

    def _change_for_a_while(self, path, found, value, undone):
        def change(value):
            spec = {"spec": {"providerSpec": {"value": value}}}
            self.patch(path, found, {"spec": {"template": spec}} if path == SETS else spec)

        change(value)
        self.for_a_while(lambda: change(undone))
        self.world.after_faults.append(self._mend_copies)

    def _mend_copies(self):
        for each in self.api.all(MACHINES):
            self.patch(MACHINES, each, {"spec": {"providerSpec": {"value": {"deviceIndex": None}}}})

    def leave_stray(self):
        def is_settled(each):
            return authority_of(each) == each["spec"]["authoritativeAPI"] == "ClusterAPI" and not is_deleted(
                each
            )

        _, found = self.pick(SETS, where=is_settled)
        stray = found and leftover(self.provider(), found)
        if stray and name_of(stray) not in self.world.checks.strays:
            self.world.checks.strays.add(name_of(stray))
            stray = self.api.create(MACHINES, stray)
            self.for_a_while(lambda: self._delete(MACHINES, stray))

    def delete_mirror_set(self):
        def is_mirror(each):
            twin = self.api.get(CAPI_SETS, name_of(each))
            return twin and authority_of(each) == each["spec"]["authoritativeAPI"] == "ClusterAPI"

        self._delete(*self.pick(SETS, where=is_mirror))

    def delete_set(self):
        path, found = self.pick(SETS, CAPI_SETS)
        if found:
            self.api.delete(path, name_of(found), self.random.choice([None, None, "Orphan"]))

    def delete_machine(self):
        self._delete(*self.pick(MACHINES, MACHINES, CAPI_MACHINES, AWS_MACHINES))

    def _delete(self, path, found):
        if found and self.api.get(path, name_of(found)):
            self.api.delete(path, name_of(found))

    def delete_with_hooks(self):
        path, found = self.pick(MACHINES, CAPI_MACHINES, where=self._is_at_rest)
        if found:
            path, found = self.ruling(path, found)
            self._hook(path, found, self.random.choice(["preDrain", "preTerminate"]), is_in_time=True)
            self._delete(path, found)

    def _is_at_rest(self, each):
        mapi = self.api.get(MACHINES, name_of(each))
        parts = [*self.world.checks.faces(name_of(each)), self.api.get(AWS_MACHINES, name_of(each)) or each]
        is_settled = not mapi or authority_of(mapi) == mapi["spec"].get("authoritativeAPI")
        return is_settled and not any(map(is_deleted, parts)) and each.get("status", {}).get("nodeRef")

    def _hook(self, path, found, stage, is_in_time=False):
        def put(owner):
            hooks = {"spec": {"lifecycleHooks": {stage: owner and [{"name": "backup", "owner": owner}]}}}
            marks = {"metadata": {"annotations": {names.CAPI_HOOK_PREFIXES[stage] + "backup": owner}}}
            self.patch(path, found, hooks if path == MACHINES else marks)

        def remove():
            self.world.checks.hooks.discard(name_of(found))
            put(None)
            for other, twin in (
                (each, self.api.get(each, name_of(found))) for each in (MACHINES, CAPI_MACHINES)
            ):
                key = names.CAPI_HOOK_PREFIXES[stage] + "backup"
                gone = (
                    {"spec": {"lifecycleHooks": {stage: None}}}
                    if other == MACHINES
                    else {"metadata": {"annotations": {key: None}}}
                )
                self.patch(other, twin, gone)

        put("storage")
        if is_in_time and stage == "preTerminate":
            self.world.checks.hooks.add(name_of(found))
        self.for_a_while(remove)

    def meddle_in_deletion(self):
        """A hook, a Node or a second instance turns up when the deletion is under way."""
        path, found = self.pick(MACHINES, CAPI_MACHINES)
        if found is None:
            return
        path, found = self.ruling(path, found)
        own = [each for each in self.world.ec2.living() if each.tags["Name"] == name_of(found)]

        def register():
            for each in own[: not any(self.api.get(NODES, each.host) for each in own)]:
                self.world.hosts.register(each)
                self.world.after_faults.append(lambda each=each: self._remove_node_of(each))

        def plant():
            for each in own[:1]:
                double = self.world.ec2.launch(dict(each.tags), is_planted=True)
                self.world.after_faults.append(lambda double=double: self.world.ec2.end(double))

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

    def _drop_finalizer(self, path, found):
        if now := self.api.get(path, name_of(found)):
            left = [each for each in now["metadata"].get("finalizers", []) if each != "example.com/keep"]
            self.patch(path, now, {"metadata": {"finalizers": left}})

    def _remove_node_of(self, instance):
        if instance.state == "terminated" and not self.world.checks.faces(instance.tags["Name"]):
            self._delete(NODES, self.api.get(NODES, instance.host))

    def add_pod(self):
        _, found = self.pick(MACHINES, CAPI_MACHINES, where=self._is_at_rest)
        node = found and self.api.get(NODES, found["status"]["nodeRef"]["name"])
        if node and not node["spec"].get("unschedulable"):
            meta = {"name": f"pod{next(self._numbers)}", "labels": {"budget": ""}}
            pod = self.api.create(PODS, {"metadata": meta, "spec": {"nodeName": name_of(node)}})
            self.for_a_while(lambda: self.patch(PODS, pod, {"metadata": {"labels": None}}), 20)
            if self.random.random() < 0.5:
                self._delete(*self.ruling(MACHINES, found))

    def upset_node(self):
        _, node = self.pick(NODES)
        if node and self.random.random() < 0.6:
            self.patch(NODES, node, {"status": ready("Unknown")})
            self.for_a_while(lambda: self.patch(NODES, node, {"status": ready("True")}))
        if node and self.random.random() < 0.5:
            self.for_a_while(lambda: self.patch(NODES, node, {"spec": {"taints": [TAINT]}}), 2)

    def relabel_node(self):
        role = names.NODE_ROLE_PREFIX + self.random.choice(["perf", "canary"])
        self.patch(*self.pick(NODES), {"metadata": {"labels": {role: self.random.choice(["", "", None])}}})

    def forge_csr(self):
        hosts, (_, node) = self.world.hosts, self.pick(NODES)
        asked = [("stranger.ec2.internal", None)] + ([(name_of(node), "192.0.2.1")] if node else [])
        self.world.checks.rogue_csrs.add(hosts.ask(*self.random.choice(asked)))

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
            [("InsufficientInstanceCapacity", 500), ("InvalidParameterValue", 400)]
        )
        self.for_a_while(lambda: setattr(ec2, "refusal", None))
        made = self.create_machine()
        self.for_a_while(lambda: self.edit(MACHINES, made), 3)

    def add_health_check(self):
        rules = [{"type": "Ready", "status": "Unknown", "timeout": "3s"}]
        self.api.create(
            HEALTH_CHECKS, manifests.health_check(f"check{next(self._numbers)}", unhealthyConditions=rules)
        )

    def warn_of_spot(self):
        if (living := self.world.ec2.living()) and "MACHINELOG-inbox-demo" in self.world.nats.streams:
            detail = {"instance-id": self.random.choice(living).id}
            notice = {"detail-type": "EC2 Spot Instance Interruption Warning", "detail": detail}
            self.world.nats.publish("machinelog.demo.inbox", json.dumps(notice).encode())

    def pause(self):
        if not self.api.get(CONFIG_MAPS, "machinelog"):
            switch = self.api.create(
                CONFIG_MAPS, {"metadata": {"name": "machinelog"}, "data": {"paused": "true"}}
            )
            self.for_a_while(lambda: self._delete(CONFIG_MAPS, switch))

    def clear_away_the_failed(self):
        for path in (MACHINES, CAPI_MACHINES):
            for each in self.api.all(path):
                if each.get("status", {}).get("phase") == "Failed" and not is_deleted(each):
                    self._delete(path, each)

    def delete_everything(self):
        for path in (SETS, CAPI_SETS, MACHINES, CAPI_MACHINES):
            for each in self.api.all(path):
                if not is_deleted(each) and not (owner_of(each) and self.random.random() < 0.5):
                    self._delete(path, each)
