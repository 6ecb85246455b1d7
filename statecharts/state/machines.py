"""The Machines and sets of a fleet, and how each is found."""

from statecharts.model import names
from statecharts.model.hostnames import first_label
from statecharts.model.views import MachineView
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.index import Index, Key, Store
from statecharts.state.instances import Instances
from statecharts.state.set_members import SetMembers

NO_OWNER = "none"
REMOVED_BY_ROLLOUTS: Key = ("removed", "by a rollout")
IDENTITIES = frozenset(("uid", "name", "token", "instance", "infra"))


class Machines(Store[Machine]):
    """Found by IDENTITIES, which the fold looks up too, and by owner, node, ip, vpc, host and others."""

    def __init__(self, instances: Instances, sets: "Sets") -> None:
        super().__init__(self._other_keys)
        self._instances, self._sets = instances, sets
        self._identities = Index()

    def find(self, *keys: Key) -> list[Machine]:
        ids = self._identities.find(*keys)
        for kind, _ in keys:
            if kind not in IDENTITIES:
                ids = sorted({*ids, *self._refreshed().find(*keys)})
                break
        return [self[id] for id in ids] if ids else []

    def owned_by(self, machine_set: MachineSet, *more: Key) -> list[Machine]:
        return self.find(*(("owner", obj.uid) for obj in machine_set.objects.values()), *more)

    def claims(self, instance_id: str, launcher: str) -> bool:
        return bool(self.find(("instance", instance_id), ("token", launcher)))

    def host_keys(self, machine: Machine) -> list[Key]:
        view = machine.view
        found = set(view.addresses_of("InternalDNS", "Hostname"))
        found.update(node.name for node in (machine.node, view.node) if node)
        if instance := self._instances.get(machine.instance_id):
            found.add(instance.private_dns)
        return [("host", first_label(name)) for name in found]

    def reindex(self, id: str) -> None:
        keys: list[Key] = []
        if machine := self.get(id):
            view = machine.view
            keys += [("name", view.name), ("token", view.token)]
            keys += [("instance", machine.instance_id), ("instance", view.named_instance)]
            if view.mirror:
                keys.append(("token", view.mirror.token))
            for obj in machine.objects.values():
                keys += [("uid", obj.uid), ("infra", obj.infra_name)]
        self._identities.put(id, keys)
        self.touch(id)

    def touch(self, id: str) -> None:
        """Enough where its identities are as they were."""
        super().reindex(id)
        if self._sets.members:
            self._sets.note_changed([id], len(self))

    def touch_node(self, name: str) -> None:
        if self._sets.members:
            self._sets.note_changed(self._refreshed().find(("node", name)), len(self))

    def _other_keys(self, machine: Machine) -> list[Key]:
        view = machine.view
        keys = [("owner", obj.owner.uid if obj.owner else NO_OWNER) for obj in machine.objects.values()]
        keys += _rollout_keys(view)
        keys += [("node", node.name) for node in (machine.node, view.node) if node]
        keys += [("ip", ip) for ip in view.addresses_of("InternalIP")] + self.host_keys(machine)
        keys += [("drained", uid) for uid in view.annotations.get(names.DRAINED_ANNOTATION, "").split(",")]
        if instance := self._instances.get(machine.instance_id):
            keys += [("vpc", instance.vpc), *(("ip", ip) for ip in instance.internal_ips)]
        return keys


class Sets(Store[MachineSet]):
    """Found by uid, name and infra."""

    def __init__(self) -> None:
        super().__init__(_set_keys)
        self.members: dict[str, SetMembers] = {}  # by set
        self.changed_machines: set[str] = set()  # the Machines that have changed since those were last read

    def owner_of(self, view: MachineView) -> MachineSet | None:
        own = view.owner
        mirrors = view.mirror and view.mirror.owner
        found = self.find(("uid", own.uid if own else ""), ("uid", mirrors.uid if mirrors else ""))
        return found[0] if found else None

    def reindex(self, id: str) -> None:
        super().reindex(id)
        if id not in self:
            self.members.pop(id, None)

    def note_changed(self, machine_ids: list[str], fleet_size: int) -> None:
        self.changed_machines.update(machine_ids)
        if len(self.changed_machines) > fleet_size + 100:  # nobody is reading them
            self.members.clear()
            self.changed_machines.clear()


def _rollout_keys(view: MachineView) -> list[Key]:
    keys = [("replacement", view.replacement_for)]
    if view.is_removed_by_a_rollout:
        keys.append(REMOVED_BY_ROLLOUTS)
    if (owner := view.owner or (view.mirror and view.mirror.owner)) is None:
        return keys
    if names.REPLACED_BY_ANNOTATION in view.annotations:
        keys.append(("marked", owner.uid))
    if names.REPLACES_ANNOTATION in view.annotations:
        if view.mirror and not view.mirror.owner:
            keys.append(("joining", owner.uid))
    elif names.REPLACEMENT_FOR_ANNOTATION in view.annotations:
        keys.append(("adopted", owner.uid))
    return keys


def _set_keys(machine_set: MachineSet) -> list[Key]:
    keys: list[Key] = []
    for obj in machine_set.objects.values():
        keys += [("uid", obj.uid), ("name", obj.name), ("infra", obj.infra_name)]
    return keys
