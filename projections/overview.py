"""The answer of `machinelog status`. It depends on the log alone."""

from datetime import datetime

from msgspec import Struct

from projections.set_status import set_status
from statecharts.entities import Entity, Machine, MachineSet
from statecharts.fleet import Fleet
from statecharts.machine import MACHINE, is_overdue
from statecharts.policies.scaling import why_held
from statecharts.situation import Situation


class Row(Struct, frozen=True, rename="camel"):
    pass


class MachineRow(Row, frozen=True):
    name: str
    phase: str
    state: str
    authority: str
    instance_id: str | None
    node: str | None
    since: datetime
    waits_for: str | None
    overdue: bool
    problem: str | None


class SetRow(Row, frozen=True):
    name: str
    replicas: int
    ready_replicas: int
    authority: str
    desired_replicas: int
    available_replicas: int
    problem: str | None


class Overview(Row, frozen=True):
    seq: int
    machines: list[MachineRow]
    machine_sets: list[SetRow]
    pools: list[Row]
    sync: list[Row]


def overview(fleet: Fleet) -> Overview:
    return Overview(
        seq=fleet.seq,
        machines=[_machine_row(fleet, each) for each in sorted(fleet.machines.values(), key=_order)],
        machine_sets=[_set_row(fleet, each) for each in sorted(fleet.sets.values(), key=_order)],
        pools=[],
        sync=[],
    )


def _order(entity: Entity) -> tuple[str, str]:
    return entity.name, entity.id


def _machine_row(fleet: Fleet, machine: Machine) -> MachineRow:
    s = Situation(fleet, machine)
    failure = s.failure.message if s.failure and machine.phase == "Failed" else ""
    return MachineRow(
        name=machine.name,
        phase=machine.phase,
        state=machine.state,
        authority=machine.authority,
        instance_id=s.instance_id or None,
        node=machine.node.name if machine.node else None,
        since=s.since,
        waits_for=MACHINE.states[machine.state].waits_for or None,
        overdue=is_overdue(s),
        problem=failure or _problem(machine),
    )


def _set_row(fleet: Fleet, machine_set: MachineSet) -> SetRow:
    counts = set_status(fleet, machine_set)
    return SetRow(
        name=machine_set.name,
        replicas=counts.replicas,
        ready_replicas=counts.ready,
        authority=machine_set.authority,
        desired_replicas=machine_set.view.replicas,
        available_replicas=counts.available,
        problem=_problem(machine_set) or why_held(fleet, machine_set) or None,
    )


def _problem(entity: Machine | MachineSet) -> str | None:
    view = entity.view
    errors = [request.error for request in entity.requests.values()]
    return next(filter(None, [view.set_aside, *errors, view.flaw, entity.publish_error]), None)
