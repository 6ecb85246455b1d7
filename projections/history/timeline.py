"""All that the page shows, as batches of plain values. Each batch adds to those before it.

A file holds one batch, and a live page gets one whenever the log has grown. A `position` counts steps.
"""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct, structs

from projections.findings.diagnosis import diagnosis, has_anything_to_check
from projections.history.story import Step, Story
from projections.history.subjects import Subject
from projections.status.overview import sync_row
from projections.status.rollout_status import rollout_status
from projections.wording import span
from statecharts.charts.machine import MACHINE
from statecharts.charts.machine_actions import Path
from statecharts.model import records as r
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet

# The fleet is diagnosed along the way, as often as this many diagnoses of one Machine allow.
DIAGNOSIS_BUDGET = 40_000
STATES: dict[str, int] = {path: number for number, path in enumerate(MACHINE.states)}


class Lane(Struct, frozen=True, array_like=True):
    number: int
    name: str
    kind: str
    group: str  # a Machine's set
    aliases: list[str]  # its Nodes and instances


class Batch(Struct, rename="camel"):
    cluster: str = ""
    as_of: int = 0  # milliseconds, like every time here
    states: list[tuple[str, str]] = []
    lanes: list[Lane] = []  # new ones, and those that have changed
    steps: list[tuple[int, int, int, int, str, bool]] = []  # seq, time, lane, state, what, inferred
    arrows: list[tuple[int, int, int, int, str]] = []  # position, lane, from, to, guard
    rows: list[tuple[int, int, str, str, Any]] = []  # position, time, panel, key, value or None once gone
    problem: str = ""  # why the log cannot be followed

    @property
    def is_empty(self) -> bool:
        return not (self.lanes or self.steps or self.arrows or self.rows)


class Timeline:
    def __init__(self, name: str | None = None) -> None:
        self._story, self._name = Story(), name
        self.fleet = self._story.fleet
        self._batch = Batch(states=_states())
        self._lanes: dict[str, Lane] = {}  # by subject
        self._owners: dict[str, str] = {}  # by each id of a subject
        self._panels: dict[str, dict[str, Any]] = {}  # what each shows at the end
        self._placed: set[str] = set()  # the Machines that the page shows as being there
        self._touched: set[str] = set()
        self._taken: list[r.Transitioned] = []
        self._position = 0  # of this round's first step

    def extend(self, records: Sequence[r.Record], told: list[Subject], budget: int = 0) -> None:
        """Call `diagnose` afterwards for the findings at the end. `budget` pays for those along the way."""
        self._select(told)
        fleet, due = self.fleet, 0
        for record, following in zip(records, [*records[1:], None], strict=True):
            self._feed(record)
            if following is None or following.time != record.time:
                has_steps = self._end_round()
                if budget and following and (record.seq >= due or isinstance(following, r.RunStopped)):
                    self._diagnose(fleet.now, self._position - has_steps)
                    due = record.seq + len(records) * (len(fleet.machines) + len(fleet.nodes) + 20) // budget

    def diagnose(self, now: datetime | None = None) -> None:
        self._diagnose(now or self.fleet.now, max(self._position - 1, 0))

    def take(self) -> Batch:
        batch, self._batch = self._batch, Batch()
        batch.cluster, batch.as_of = self.fleet.run.cluster, _millis(self.fleet.now)
        return batch

    def _select(self, told: list[Subject]) -> None:
        self._story.select(told)
        self._owners = {id: each.id for each in told for id in each.ids}
        for each in told:
            known = self._lanes.get(each.id)
            number = known.number if known else len(self._lanes)
            lane = Lane(number, each.name, each.kind, _group(each.entity), sorted(each.names - {each.name}))
            if lane != known:
                self._lanes[each.id] = lane
                self._batch.lanes.append(lane)

    def _feed(self, record: r.Record) -> None:
        first = len(self._story.steps)
        self._story.feed(record)
        if record.entity in self._owners:
            self._touched.add(self._owners[record.entity])
        if isinstance(record, r.Restored | r.SourceChanged):
            self._touched.update(self._lanes)
        if isinstance(record, r.Restored):
            for id in sorted(self._placed - self.fleet.machines.keys()):
                name, what = self._lanes[id].name, "is not in the snapshot"
                self._story.steps.append(Step(record.seq, record.time, id, name, what, False, "Deleted"))
        if isinstance(record, r.Transitioned):
            self._taken.append(record)
        elif isinstance(record, r.NodeSeen | r.PoolSeen | r.ObjectGone | r.Restored | r.SourceChanged):
            self._count_pools(first)

    def _count_pools(self, first: int) -> None:
        """A pool's counts change at the step that tells of them, and not before."""
        fleet, steps = self.fleet, self._story.steps
        is_counted = fleet.sources.can_trust_absence("Node")
        own = {steps[at].subject: at for at in range(first, len(steps))}
        for name in sorted({*self._panels.get("pools", ()), *fleet.pools_by_name}):
            pool = fleet.pools_by_name.get(name)
            counts = structs.astuple(fleet.pool_counts.counts(name)) if pool and is_counted else ("?",) * 5
            at = self._position + own.get(pool.id if pool else "", first)
            self._note(at, "pools", name, counts if pool else None)
        for kind in ("MachineConfigPool", "MachineSet", "Machine"):
            self._note(self._position + first, "seen", kind, fleet.sources.can_trust_absence(kind) or None)

    def _end_round(self) -> bool:
        """Whether the round has a step."""
        steps = self._story.take_steps()
        self._place_new_machines(steps)
        self._follow_sync(steps)
        entering = {each.subject: at for at, each in enumerate(steps, self._position) if each.entered}
        last = self._position + max(len(steps) - 1, 0)
        for t in self._taken:
            lane = self._lanes.get(t.entity)
            if lane and t.chart == "machine" and t.source in STATES and t.dest in STATES:
                arrow = STATES[t.source], STATES[t.dest], MACHINE.words_for(t.guard)
                self._batch.arrows.append((entering.get(t.entity, last), lane.number, *arrow))
            elif lane and t.chart == "rollout":  # its figures cost a look at each Machine, so they may lag
                shown = self._panels.get("rollouts", {}).get(t.name, {})
                kept = {key: shown[key] for key in ("replaced", "total") if key in shown}
                self._note(last, "rollouts", t.name, None if t.dest == "Idle" else kept | {"state": t.dest})
        self._taken.clear()
        for step in steps:
            number = self._lanes[step.subject].number if step.subject in self._lanes else -1
            state = STATES.get(step.entered, -1)
            self._batch.steps.append((step.seq, _millis(step.time), number, state, step.what, step.inferred))
        self._position += len(steps)
        return bool(steps)

    def _place_new_machines(self, steps: list[Step]) -> None:
        """No transition leads to the chart's first state."""
        self._placed.update(each.subject for each in steps if each.entered in STATES)
        for step in steps:
            if step.subject not in self._placed and (machine := self.fleet.machines.get(step.subject)):
                step.entered = machine.state
                self._placed.add(step.subject)
        self._placed.difference_update(each.subject for each in steps if each.entered == "Deleted")

    def _follow_sync(self, steps: list[Step]) -> None:
        fleet = self.fleet
        for id in sorted(self._touched):
            entity = fleet.entity(id)
            row = sync_row(fleet, entity) if isinstance(entity, Machine | MachineSet) else None
            value = row and (row.kind, row.name, row.authority, row.synchronized, row.reason)
            if value == self._panels.get("sync", {}).get(id):
                continue
            if row:
                verdict = {True: "in sync", False: "not in sync", None: "not yet synchronized"}
                why = f" ({row.reason})" if row.reason and not row.synchronized else ""
                what = f"{verdict[row.synchronized]}{why}, with the authority {row.authority}"
                steps.append(Step(fleet.seq, fleet.now, id, row.name, what, fleet.is_inferring))
            self._note(self._position + max(len(steps) - 1, 0), "sync", id, value)
        self._touched.clear()

    def _diagnose(self, now: datetime, position: int) -> None:
        fleet = self.fleet
        if not fleet.can_decide and (fleet.is_inferring or not fleet.is_dump):
            # What was found before stays: a daemon that is starting has not seen it end.
            self._note(position, "verdict", "", "The cluster was not yet seen in full", now)
            return
        found = diagnosis(fleet, self._name, now)
        verdict = "No problems" if has_anything_to_check(fleet) else "Too little to check"
        if fleet.is_damaged:
            verdict = "Nothing found, but some of the input could not be read"
        rollouts = [rollout_status(fleet, each) for each in fleet.sets.values() if each.id in self._lanes]
        panels: dict[str, Mapping[str, Any]] = {
            "verdict": {"": verdict},
            "findings": _keyed([(f"{e.code} {e.kind} {e.name}", e) for e in found.findings]),
            "waiting": _keyed([(f"{e.kind} {e.name}", e) for e in found.waiting]),
            "notChecked": dict.fromkeys(found.not_checked, True),
            "rollouts": {
                each.name: structs.asdict(each)
                for each in rollouts
                if each.state != "Idle" or each.outdated or each.problem
            },
        }
        for panel, rows in panels.items():
            for key in [*rows, *sorted(self._panels.get(panel, {}).keys() - rows.keys())]:
                self._note(position, panel, key, rows.get(key), now)

    def _note(self, position: int, panel: str, key: str, value: Any, now: datetime | None = None) -> None:
        rows = self._panels.setdefault(panel, {})
        if rows.get(key) != value:
            self._batch.rows.append((position, _millis(now or self.fleet.now), panel, key, value))
            rows[key] = value
            if value is None:
                del rows[key]


def timeline(records: Sequence[r.Record], told: list[Subject], name: str | None) -> Batch:
    whole = Timeline(name)
    whole.extend(records, told, DIAGNOSIS_BUDGET)
    whole.diagnose()
    return whole.take()


def present(fleet: Fleet) -> Batch:
    """Each Machine's state and no more, which is quick. A live page shows it until the log has been read."""
    batch = Batch(fleet.run.cluster, _millis(fleet.now), _states())
    for number, m in enumerate(fleet.machines.values()):
        aliases = list(filter(None, [m.instance_id, m.node.name if m.node else ""]))
        batch.lanes.append(Lane(number, m.name, "Machine", _group(m), aliases))
        batch.steps.append((fleet.seq, _millis(m.since), number, STATES[m.state], "is in this state", False))
    return batch


def _keyed(rows: list[tuple[str, Any]]) -> dict[str, Any]:
    """One object can have several findings of one code."""
    keyed: dict[str, Any] = {}
    for key, value in rows:
        while key in keyed:
            key += "+"
        keyed[key] = value
    return keyed


def _group(entity: object) -> str:
    if not isinstance(entity, Machine):
        return ""
    return entity.view.owner.name if entity.view.owner else entity.view.replacement_for or ""


def _millis(time: datetime) -> int:
    return int(time.timestamp() * 1000)


def _states() -> list[tuple[str, str]]:
    return [(path, _about(path)) for path in MACHINE.states]


def _about(path: Path) -> str:
    state = MACHINE.states[path]
    deadline = f", for at most {span(timedelta(seconds=state.deadline))}" if state.deadline else ""
    return state.waits_for and f"Waits for {state.waits_for}{deadline}"
