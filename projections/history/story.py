"""The history of some subjects, step by step."""

from datetime import datetime

from msgspec import Struct

from projections.history.changes import describe, describe_cause, in_figures
from projections.history.subjects import Subject
from statecharts.charts.launch import LAUNCH
from statecharts.model import records as r
from statecharts.model.views import Counts
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply


class Step(Struct):
    seq: int
    time: datetime
    subject: str  # an id; none for the run's own records
    name: str
    what: str
    inferred: bool
    entered: str = ""
    left: datetime | None = None


class Story:
    def __init__(self) -> None:
        self.fleet = Fleet()
        self.steps: list[Step] = []
        self._told: dict[str, Subject] = {}  # by each id that is theirs
        self._pools: dict[str, Counts | None] = {}  # by id: the counts last told
        self._alive: set[str] = set()
        self._current: dict[str, Step] = {}  # by entity: the step that entered its present state
        self._own: dict[str, Step] = {}  # by subject: its last fact of this round
        self._causes: dict[int, tuple[str, Step | None]] = {}  # the facts of this round

    def select(self, subjects: list[Subject]) -> None:
        self._told = {id: each for each in subjects for id in each.ids}
        self._pools = {s.id: self._pools.get(s.id) for s in subjects if s.kind == "MachineConfigPool"}

    def take_steps(self) -> list[Step]:
        """Those since the last call. They are final, but for when they were left."""
        steps, self.steps = self.steps, []
        self._causes = {seq: (what, None) for seq, (what, _) in self._causes.items()}
        self._own.clear()
        return steps

    def feed(self, record: r.Record) -> None:
        fleet, subject = self.fleet, self._told.get(record.entity)
        if record.time != fleet.now:
            self._causes.clear()
            self._own.clear()
        is_about_run = isinstance(record, r.RunStarted | r.RunStopped | r.SourceChanged) and bool(self._alive)
        is_about_run |= isinstance(record, r.RecordsLost | r.LogDamaged)
        is_fact = not isinstance(record, r.Decision)
        what = describe(fleet, record) if subject or is_fact else ""
        cause = what or (describe_cause(fleet, record) if is_fact else "")
        node = record.view.name if isinstance(record, r.NodeSeen) else getattr(record, "name", "")
        left = fleet.pool_counts.pool_of.get(node)
        apply(fleet, record)
        step = self._add(record, subject, what) if what and (subject or is_about_run) else None
        if isinstance(record, r.Restored):
            self._resume(record, what)
        if is_fact:
            self._causes[record.seq] = cause, step
            if step:
                self._own[step.subject] = step
            self._count(record, cause, node, left)
        if subject and isinstance(record, r.Transitioned):
            self._enter(record, subject)
        if subject and subject.entity:
            (self._alive.add if fleet.entity(subject.id) else self._alive.discard)(subject.id)

    def _resume(self, record: r.Restored, what: str) -> None:
        self._add(record, None, what)
        for id, subject in self._told.items():
            if machine := self.fleet.machines.get(id):
                step = self._current[id] = self._add(record, subject, "was in this state at the snapshot")
                step.time, step.entered = machine.since, machine.state
                self._alive.add(id)

    def _add(self, record: r.Record, subject: Subject | None, what: str) -> Step:
        id, name = (subject.id, subject.name) if subject else ("", "")
        self.steps.append(Step(record.seq, record.time, id, name, what, self.fleet.is_inferring))
        return self.steps[-1]

    def _count(self, record: r.Record, cause: str, node: str, left: str | None) -> None:
        fleet = self.fleet
        for id, before in self._pools.items() if fleet.sources.can_trust_absence("Node") else ():
            if (pool := fleet.pools.get(id)) and (counts := fleet.pool_counts.counts(pool.name)) != before:
                self._pools[id], entered = counts, fleet.pool_counts.pool_of.get(node)
                move = (
                    "" if entered == left else {left: "; it leaves", entered: "; it joins"}.get(pool.name, "")
                )
                why = f"{cause}{move}: " if before and cause else ""
                self._add(record, self._told[id], f"{why}{in_figures(counts)}")

    def _enter(self, record: r.Transitioned, subject: Subject) -> None:
        """Of the states passed in one round, only the one that the chart settles in is shown."""
        if record.chart == "launch":  # its routine steps would only repeat what the request says
            if record.dest in ("Launch.InDoubt", "Launch.Searching"):
                self._add(record, subject, f"{record.dest}: {LAUNCH.words_for(record.guard)}")
            return
        if record.chart != "machine":
            if record.source != "Undecided":
                self._add(record, subject, f"{record.chart} is now {record.dest}")
            return
        last = self._current.get(subject.id)
        if last is None or last.time != record.time:
            if last:
                last.left = record.time
            what, step = self._causes.get(record.cause or 0, ("", None))
            if step is None or step.subject != subject.id:  # its own fact of this round is the likelier cause
                step = self._own.get(subject.id)
            if step is None or step.entered:
                step = self._add(record, subject, what)
            self._current[subject.id] = step
        self._current[subject.id].entered = record.dest
