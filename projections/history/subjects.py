"""Whom a log can tell about, by any name that they ever had. They outlive what a fleet remembers."""

from typing import get_args

from msgspec import Struct

from projections.history.changes import Seen, entity_with
from statecharts.model import records as r
from statecharts.model.views import MachineView, SetView
from statecharts.policies.csr_approval import machines_named_by
from statecharts.state.entities import Machine, MachineSet, Pool
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

NAMING = frozenset([*get_args(Seen), r.InstanceSeen, r.CsrSeen, r.InstanceBound, r.NodeLinked, r.Restored])


class Subject(Struct):
    kind: str
    id: str
    name: str
    names: set[str]
    ids: set[str]  # of its objects, instances, Nodes and CSRs
    entity: Machine | MachineSet | Pool | None = None  # a Node or an instance without a Machine has none
    owners: set[str] = set()


class SubjectIndex:
    def __init__(self) -> None:
        self.fleet = Fleet()
        self.subjects: dict[str, Subject] = {}

    def feed(self, record: r.Record) -> None:
        fleet = self.fleet
        apply(fleet, record)
        if type(record) not in NAMING:  # most are not, and the `match` would take long to find that out
            return
        match record:
            case r.MachineSeen() | r.SetSeen():
                if entity := entity_with(fleet, record.view.uid):
                    self._meet_object(entity, record.view)
            case r.Restored():
                self._meet_all()
            case r.PoolSeen() if pool := fleet.pools.get(record.entity):
                self._meet("MachineConfigPool", record.entity, record.view.name).entity = pool
            case r.NodeSeen():
                self._meet("Node", record.entity, record.view.name)
            case r.InstanceSeen():
                self._meet("Instance", record.entity, record.entity)
            case r.CsrSeen():
                for machine in machines_named_by(fleet, record.view):
                    if machine.id in self.subjects and machine.phase not in ("Deleting", "Failed"):
                        self.subjects[machine.id].ids.add(record.entity)
            case r.InstanceBound() if record.instance:
                self._tie(record.entity, record.instance, record.instance)
            case r.NodeLinked():
                self._tie(record.entity, record.node.name, record.node.uid)

    def choose(self, name: str | None) -> list[Subject]:
        """Those of that name, and then a set's Machines. A Node or an instance stands for its Machine."""
        tied = {id for each in self.subjects.values() if each.entity for id in each.ids}
        known = [each for each in self.subjects.values() if each.entity or each.id not in tied]
        if name is None:
            return [each for each in known if each.entity]
        named = [each for each in known if name in each.names]
        owners = {id for each in named for id in each.ids}
        return named + [each for each in known if each.owners & owners and name not in each.names]

    def forget_gone(self, kept: list[Subject]) -> None:
        """So that memory follows the fleet, and not the log's length."""
        fleet, ids = self.fleet, {each.id for each in kept}
        self.subjects = {
            id: each
            for id, each in self.subjects.items()
            if id in ids or fleet.entity(id) or id in fleet.instances or fleet.nodes.find(("uid", id))
        }

    @property
    def ids(self) -> set[str]:
        """With those of CSRs, which may yet prove to be a Machine's."""
        return {id for each in self.subjects.values() for id in each.ids}.union(self.fleet.csrs)

    @property
    def names(self) -> set[str]:
        return {name for each in self.subjects.values() for name in each.names}

    def _meet_all(self) -> None:
        fleet = self.fleet
        for each in fleet.sets.values():
            for view in each.objects.values():
                self._meet_object(each, view)
        for machine in fleet.machines.values():
            for obj in machine.objects.values():
                self._meet_object(machine, obj)
            if machine.instance_id:
                self._tie(machine.id, machine.instance_id, machine.instance_id)
            if machine.node:
                self._tie(machine.id, machine.node.name, machine.node.uid)
        for pool in fleet.pools.values():
            self._meet("MachineConfigPool", pool.id, pool.name).entity = pool
        for node in fleet.nodes.values():
            self._meet("Node", node.uid, node.name)

    def _meet(self, kind: str, id: str, name: str) -> Subject:
        if id not in self.subjects:
            self.subjects[id] = Subject(kind, id, name, {name}, {id})
        return self.subjects[id]

    def _meet_object(self, entity: Machine | MachineSet, view: MachineView | SetView) -> None:
        subject = self.subjects.get(entity.id) or self._meet(type(entity).__name__, entity.id, entity.name)
        subject.entity = entity
        subject.ids.add(view.uid)
        if view.owner:
            subject.owners.add(view.owner.uid)
        if isinstance(view, MachineView) and view.named_instance:
            subject.names.add(view.named_instance)

    def _tie(self, entity: str, name: str, id: str) -> None:
        if subject := self.subjects.get(entity):
            subject.names.add(name)
            subject.ids.add(id or (self.fleet.nodes[name].uid if name in self.fleet.nodes else entity))
