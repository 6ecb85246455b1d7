"""All that the replay page shows, as plain values. Times on the page are positions in `steps`."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from msgspec import structs

from projections.findings.diagnosis import findings
from projections.history.story import Step, Story
from projections.history.subjects import Subject
from projections.status.overview import sync_row
from projections.wording import moment, span
from statecharts.charts.machine import MACHINE
from statecharts.charts.machine_actions import Path
from statecharts.model import records as r
from statecharts.state.entities import Machine, MachineSet

# The fleet is diagnosed along the way, as often as this many diagnoses of one Machine allow.
DIAGNOSIS_BUDGET = 40_000
STATES: list[str] = list(MACHINE.states)


class _Gatherer:
    def __init__(self, told: list[Subject], name: str | None) -> None:
        self.story, self._name = Story(), name
        self.story.select(told)
        self._owners = {id: each.id for each in told for id in each.ids}
        self._touched: set[str] = set()
        self.paths: defaultdict[str, list[r.Transitioned]] = defaultdict(list)
        self.pools: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
        self.sync: defaultdict[str, list[tuple[int, Any]]] = defaultdict(list)
        self.findings: dict[tuple[str, str], dict[str, Any]] = {}
        self._round = 0  # its first seq

    def feed(self, record: r.Record) -> None:
        self._round = self._round or record.seq
        self.story.feed(record)
        if record.entity in self._owners:
            self._touched.add(self._owners[record.entity])
        if isinstance(record, r.Restored | r.SourceChanged):
            self._touched.update(self._owners.values())
        if isinstance(record, r.Transitioned) and record.chart == "machine":
            self.paths[record.entity].append(record)

    def end_round(self, diagnoses: bool) -> None:
        fleet, seq, self._round = self.story.fleet, self._round, 0
        for name in (
            sorted(self.pools.keys() | fleet.pools_by_name.keys())
            if fleet.sources.can_trust_absence("Node")
            else ()
        ):
            counts = structs.astuple(fleet.pool_counts.counts(name)) if name in fleet.pools_by_name else None
            _note(self.pools[name], seq, counts)
        for id in sorted(self._touched):
            entity = fleet.entity(id)
            row = sync_row(fleet, entity) if isinstance(entity, Machine | MachineSet) else None
            if row or id in self.sync:
                _note(
                    self.sync[id],
                    seq,
                    row and (row.kind, row.name, row.authority, row.synchronized, row.reason),
                )
        self._touched.clear()
        if diagnoses and fleet.can_decide:
            found = {(str(each.code), each.name): each for each in findings(fleet, self._name)}
            for key, each in found.items():
                self.findings.setdefault(key, {"seen": fleet.seq}).update(finding=each, ended=None)
            for key in self.findings.keys() - found.keys():
                self.findings[key]["ended"] = self.findings[key]["ended"] or moment(fleet.now)


def timeline(records: Sequence[r.Record], told: list[Subject], name: str | None) -> dict[str, Any]:
    gathered, due = _Gatherer(told, name), 0
    fleet = gathered.story.fleet
    for record, following in zip(records, [*records[1:], None], strict=True):
        gathered.feed(record)
        if following is None or following.time != record.time:
            diagnoses = following is None or isinstance(following, r.RunStopped) or record.seq >= due
            gathered.end_round(diagnoses)
            if diagnoses:
                due = (
                    record.seq
                    + len(records) * (len(fleet.machines) + len(fleet.nodes) + 20) // DIAGNOSIS_BUDGET
                )
    steps = gathered.story.take_steps()
    # A step stands for its whole round, so that the panels agree with what it says.
    round_ends = {record.time: record.seq for record in records}
    ends = [round_ends.get(each.time, each.seq) if each.seq > records[0].seq else each.seq for each in steps]
    lanes = sorted(told, key=lambda each: (each.kind == "Machine", each.name))
    numbers = {each.id: number for number, each in enumerate(lanes)}
    return {
        "cluster": fleet.run.cluster,
        "asOf": moment(fleet.now),
        "states": [[path, _about(path)] for path in MACHINE.states],
        "lanes": [[each.name, each.kind, _path(gathered.paths[each.id], ends)] for each in lanes],
        "steps": [_step(each, numbers) for each in steps],
        "pools": [[name, _placed(changes, ends)] for name, changes in gathered.pools.items()],
        "sync": [_placed(changes, ends) for changes in gathered.sync.values()],
        "findings": [
            each | {"step": _cause(each, steps, ends)}
            for each in sorted(gathered.findings.values(), key=lambda each: bool(each["ended"]))
        ],
    }


def _note(changes: list[tuple[int, Any]], seq: int, value: Any) -> None:
    if not changes or changes[-1][1] != value:
        changes.append((seq, value))


def _placed(changes: list[tuple[int, Any]], ends: list[int]) -> list[tuple[int, Any]]:
    return [(min(bisect_left(ends, seq), len(ends) - 1), value) for seq, value in changes]


def _path(taken: list[r.Transitioned], ends: list[int]) -> list[tuple[int, int, int, str]]:
    known = [each for each in taken if each.source in STATES and each.dest in STATES]
    return [
        (bisect_left(ends, t.seq), STATES.index(t.source), STATES.index(t.dest), MACHINE.words_for(t.guard))
        for t in known
    ]


def _step(step: Step, lanes: dict[str, int]) -> tuple[int, int, int, int, str, bool]:
    state = STATES.index(step.entered) if step.entered in STATES else -1
    return (
        step.seq,
        int(step.time.timestamp() * 1000),
        lanes.get(step.subject, -1),
        state,
        step.what,
        step.inferred,
    )


def _about(path: Path) -> str:
    state = MACHINE.states[path]
    deadline = f", for at most {span(timedelta(seconds=state.deadline))}" if state.deadline else ""
    return state.waits_for and f"Waits for {state.waits_for}{deadline}"


def _cause(entry: dict[str, Any], steps: list[Step], ends: list[int]) -> int:
    """The step that put its subject in the state where the finding was first made."""
    finding, last = entry["finding"], bisect_right(ends, entry["seen"]) - 1
    for names in ([finding.name], finding.related):
        own = [at for at in range(last + 1) if steps[at].name in names]
        if own:
            return next((at for at in reversed(own) if steps[at].entered), own[-1])
    return max(last, 0)
