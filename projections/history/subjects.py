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

RECORDS_WITH_NAMES = {*get_args(Seen), r.InstanceSeen, r.CsrSeen, r.InstanceBound, r.NodeLinked, r.Restored}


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
        # Most records name nobody, and the `match` would take long to find that out.
        if type(record) not in RECORDS_WITH_NAMES:
            return
        match record:
            case r.MachineSeen() | r.SetSeen():
                if entity := entity_with(fleet, record.view.uid):
                    self._add_object(entity, record.view)
            case r.Restored():
                self._add_all()
            case r.PoolSeen() if pool := fleet.pools.get(record.entity):
                self._subject("MachineConfigPool", record.entity, record.view.name).entity = pool
            case r.NodeSeen():
                self._subject("Node", record.entity, record.view.name)
            case r.InstanceSeen():
                self._subject("Instance", record.entity, record.entity)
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
        tied = {id for subject in self.subjects.values() if subject.entity for id in subject.ids}
        known = [subject for subject in self.subjects.values() if subject.entity or subject.id not in tied]
        if name is None:
            return [subject for subject in known if subject.entity]
        named = [subject for subject in known if name in subject.names]
        owners = {id for subject in named for id in subject.ids}
        return named + [subject for subject in known if subject.owners & owners and name not in subject.names]

    def forget_gone(self, kept: list[Subject]) -> None:
        """So that memory follows the fleet, and not the log's length."""
        fleet = self.fleet
        ids = {subject.id for subject in kept}
        self.subjects = {
            id: subject
            for id, subject in self.subjects.items()
            if id in ids or fleet.entity(id) or id in fleet.instances or fleet.nodes.find(("uid", id))
        }

    @property
    def ids(self) -> set[str]:
        """With those of CSRs, which may yet prove to be a Machine's."""
        return {id for subject in self.subjects.values() for id in subject.ids}.union(self.fleet.csrs)

    @property
    def names(self) -> set[str]:
        return {name for subject in self.subjects.values() for name in subject.names}

    def _add_all(self) -> None:
        fleet = self.fleet
        for machine_set in fleet.sets.values():
            for view in machine_set.objects.values():
                self._add_object(machine_set, view)
        for machine in fleet.machines.values():
            for obj in machine.objects.values():
                self._add_object(machine, obj)
            if machine.instance_id:
                self._tie(machine.id, machine.instance_id, machine.instance_id)
            if machine.node:
                self._tie(machine.id, machine.node.name, machine.node.uid)
        for pool in fleet.pools.values():
            self._subject("MachineConfigPool", pool.id, pool.name).entity = pool
        for node in fleet.nodes.values():
            self._subject("Node", node.uid, node.name)

    def _subject(self, kind: str, id: str, name: str) -> Subject:
        if id not in self.subjects:
            self.subjects[id] = Subject(kind, id, name, {name}, {id})
        return self.subjects[id]

    def _add_object(self, entity: Machine | MachineSet, view: MachineView | SetView) -> None:
        subject = self._subject(type(entity).__name__, entity.id, entity.name)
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
