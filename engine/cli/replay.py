"""`machinelog replay`, as text and as JSON."""

import sys
from bisect import bisect_right
from collections.abc import Iterable, Sequence

import msgspec

from engine.cli.reading import heading
from engine.cli.terminal import say, say_json, say_table
from engine.cli.values import Point
from engine.errors import UserError
from projections.history.filtering import Filter
from projections.history.next_steps import next_steps
from projections.history.stats import is_from
from projections.history.story import Step, Story
from projections.history.subjects import Subject, SubjectIndex
from projections.history.verify import first_divergence
from projections.wording import counted, did_you_mean, span
from statecharts.model.records import Record, Transitioned
from statecharts.state.entities import Machine, MachineSet

# Records are told this much later, since the first of a Node come before it is known whose Node that is.
LOOK_AHEAD = 20_000
WIDEST_STATE = len("Provisioned.AwaitingCertificate")
INFERRED = "~ marks a time that is inferred from the objects' own timestamps"


class ReplayPrinter:
    """Tells what it was fed since it last spoke, so that it can follow a live log."""

    def __init__(self, name: str | None, as_json: bool, follows: bool = False, since: Point = None) -> None:
        self._since = since
        self._name, self._as_json, self._follows = name, as_json, follows
        self._index, self._story = SubjectIndex(), Story()
        self._filter = Filter(self._story.fleet)
        self._untold: list[Record] = []
        self._steps: list[Step] = []
        self._has_begun = False

    def feed(self, record: Record) -> None:
        self._index.feed(record)
        self._untold.append(record)
        if len(self._untold) >= 2 * LOOK_AHEAD:
            told = self._index.choose(self._name)
            self._tell(told, LOOK_AHEAD)
            self._forget_gone(told if self._name else self._with_untold_records(told))

    def _forget_gone(self, kept: list[Subject]) -> None:
        self._index.forget_gone(kept)
        self._filter.forget_all_but(self._index.ids)

    def _with_untold_records(self, told: list[Subject]) -> list[Subject]:
        ids = {each.entity for each in self._untold}
        return [each for each in told if not ids.isdisjoint(each.ids)]

    def flush(self, origin: str) -> None:
        if not self._untold:
            return
        told = chosen(self._index, self._name, must_exist=not self._follows)
        self._tell(told, 0)
        steps, self._steps = self._steps, []
        if not self._as_json:
            self._show(told, steps, origin)
        self._has_begun = True
        sys.stdout.flush()
        if self._follows and self._name:
            self._forget_gone(told)

    def _tell(self, told: list[Subject], left: int) -> None:
        """Whole rounds, until about so many records are left."""
        story, untold, ids = self._story, self._untold, {each.id for each in told}
        end = bisect_right(untold, untold[-left - 1].time, len(untold) - left, key=lambda each: each.time)
        self._untold = untold[end:]
        story.select(told)
        self._filter.select(told)
        for record in self._filter.passing(untold[:end]):
            story.feed(record)
            is_shown = self._as_json and isinstance(record, Transitioned) and record.entity in ids
            if is_shown and is_from(self._since, record.seq, record.time):
                say_json(msgspec.to_builtins(record) | {"inferred": story.fleet.is_inferring}, indent=0)
        steps = story.take_steps()
        if not self._as_json:
            self._steps += (each for each in steps if is_from(self._since, each.seq, each.time))

    def _show(self, told: list[Subject], steps: list[Step], origin: str) -> None:
        fleet = self._index.fleet
        named = [each for each in told if self._name in each.names]
        if not self._has_begun:
            say(heading(fleet, origin))
            for subject in named:
                say(_title(subject))
            if self._name and not told:
                say(f"Nothing is named {self._name} yet.{did_you_mean(self._name, self._index.names)}")
        is_one_day = {step.time.date() for step in steps} <= {fleet.now.date()}
        times = "%H:%M:%S" if is_one_day else "%Y-%m-%d %H:%M:%S"
        columns: dict[str, Sequence[object]] = {
            "SEQ": [each.seq for each in steps],
            "TIME": ["~" * each.inferred + each.time.strftime(times) for each in steps],
            "NAME": [each.name for each in steps],
            "ENTERED": [each.entered.ljust(WIDEST_STATE * self._follows) for each in steps],
            "FOR": [self._stay(each) for each in steps],
            "WHAT": [each.what for each in steps],
        }
        if [each.kind for each in told] in (
            ["Machine"],
            ["MachineConfigPool"],
            ["Node"],
            ["Instance"],
        ) and named:
            del columns["NAME"]
        if not self._follows and not any(each.entered for each in steps):
            del columns["ENTERED"], columns["FOR"]
        say_table(list(columns), list(zip(*columns.values(), strict=True)), with_header=not self._has_begun)
        if any(each.inferred for each in steps):
            say(INFERRED)
        for subject in named if not self._follows else ():
            if isinstance(entity := fleet.entity(subject.id), Machine | MachineSet):
                for label, line in next_steps(fleet, entity):
                    say(f"{label:5} {line}")

    def _stay(self, step: Step) -> str:
        if step.entered in ("", "Deleted") or (self._follows and not step.left):
            return ""
        return span((step.left or self._index.fleet.now) - step.time)


def chosen(index: SubjectIndex, name: str | None, must_exist: bool = True) -> list[Subject]:
    told = index.choose(name)
    if name is not None and not told and must_exist:
        raise unknown_name(name, index.names)
    return told


def unknown_name(name: str, known: set[str]) -> UserError:
    hint = did_you_mean(name, known)
    return UserError(f"The log knows no Machine, set, pool, Node or instance named {name}.{hint}")


def verify(records: Iterable[Record], count: int) -> bool:
    divergence = first_divergence(records)
    if divergence is None:
        say(f"Verified {counted(count, 'record')}: this version decides the same")
        return True
    decision = divergence.recorded or divergence.decided
    assert decision is not None
    say(f"Diverged at record {decision.seq}, {decision.time:%Y-%m-%d %H:%M:%SZ}, about {divergence.name}")
    lines: list[tuple[str, Record | None]] = [
        ("Cause", e) for e in divergence.facts if e.seq == decision.cause
    ]
    lines += [("Agreed", each) for each in divergence.agreed if each.entity == decision.entity]
    for label, record in [*lines, ("Recorded", divergence.recorded), ("Decided", divergence.decided)]:
        say(f"  {label:9} {msgspec.json.encode(record).decode() if record else 'nothing'}")
    return False


def _title(subject: Subject) -> str:
    entity, words = subject.entity, [f"{subject.kind} {subject.name}"]
    if isinstance(entity, Machine | MachineSet):
        words += [f"set {entity.view.owner.name}" if entity.view.owner else "", entity.authority]
    if isinstance(entity, Machine):
        words.append(entity.instance_id or entity.view.named_instance)
    return "  ".join(filter(None, words))
