"""The history of a Machine, a set or the whole cluster, step by step."""

from collections.abc import Iterable
from datetime import datetime

from msgspec import Struct

from projections.changes import describe, describe_cause
from statecharts import records as r
from statecharts.entities import Machine, MachineSet
from statecharts.fleet import Fleet
from statecharts.fold import apply
from statecharts.policies.certifying import concerned


class Step(Struct):
    seq: int
    time: datetime
    name: str
    what: str
    entered: str = ""
    left: datetime | None = None


class Subject(Struct):
    """An entity with all that was ever tied to it. It outlives the entity, which a fleet forgets."""

    entity: Machine | MachineSet
    names: set[str]
    ids: set[str]  # of its faces, instances, Nodes and CSRs


def subjects(records: Iterable[r.Record]) -> dict[str, Subject]:
    fleet, found = Fleet(), dict[str, Subject]()
    for record in records:
        apply(fleet, record)
        match record:
            case r.MachineSeen() | r.SetSeen():
                key = ("uid", record.view.uid)
                entities: list[Machine | MachineSet] = [*fleet.machines_with(key), *fleet.sets_with(key)]
                for each in entities:
                    found.setdefault(each.id, Subject(each, {each.name}, {each.id})).ids.add(record.view.uid)
            case r.CsrSeen():
                for machine in concerned(fleet, record.view):
                    if machine.id in found and machine.phase not in ("Deleting", "Failed"):
                        found[machine.id].ids.add(record.entity)
            case r.InstanceBound() if record.entity in found:
                found[record.entity].names.add(record.instance)
                found[record.entity].ids.add(record.instance)
            case r.NodeLinked() if record.entity in found:
                found[record.entity].names.add(record.node.name)
                found[record.entity].ids.add(record.node.uid)
    return found


def story(records: Iterable[r.Record], told: list[Subject]) -> tuple[list[Step], Fleet]:
    """The steps of these subjects, and the fleet after the last record."""
    fleet, steps = Fleet(), list[Step]()
    names = {id: each.entity.name for each in told for id in each.ids}
    entities = {each.entity.id for each in told}
    alive: set[str] = set()
    current: dict[str, Step] = {}  # by entity: the step that entered its present state
    causes: dict[int, tuple[str, Step | None]] = {}  # the facts of this round
    for record in records:
        if record.time != fleet.now:
            causes.clear()
        is_about_run = isinstance(record, r.RunStarted | r.RunStopped | r.SourceChanged)
        is_told = record.entity in names or (is_about_run and bool(alive))
        what = describe(fleet, record)
        step = Step(record.seq, record.time, names.get(record.entity, ""), what) if what and is_told else None
        if step:
            steps.append(step)
        if isinstance(record, r.Transitioned) and record.entity in entities:
            _enter(record, steps, current, causes)
        elif not isinstance(record, r.Decision):
            causes[record.seq] = what or describe_cause(fleet, record), step
        apply(fleet, record)
        if record.entity in entities:
            (alive.add if fleet.entity(record.entity) else alive.discard)(record.entity)
    return steps, fleet


def _enter(
    record: r.Transitioned,
    steps: list[Step],
    current: dict[str, Step],
    causes: dict[int, tuple[str, Step | None]],
) -> None:
    """Of the states passed in one round, only the one that the chart settles in is shown."""
    if record.chart != "machine":
        if record.source != "Undecided":
            steps.append(Step(record.seq, record.time, record.name, f"{record.chart} is now {record.dest}"))
        return
    last = current.get(record.entity)
    if last is None or last.time != record.time:
        if last:
            last.left = record.time
        what, step = causes.get(record.cause or 0, ("", None))
        if step is None or step.name != record.name or step.entered:
            step = Step(record.seq, record.time, record.name, what)
            steps.append(step)
        current[record.entity] = step
    current[record.entity].entered = record.dest
