"""`machinelog replay`."""

import msgspec

from engine.cli.reading import heading
from engine.cli.terminal import say, say_json, say_table
from engine.errors import UserError
from projections.changes import request
from projections.story import Step, Subject, story, subjects
from projections.verifying import first_divergence
from projections.wording import counted, did_you_mean, span
from statecharts.entities import Machine
from statecharts.fleet import Fleet
from statecharts.machine import MACHINE
from statecharts.records import Record, Transitioned


def choose(records: list[Record], name: str | None) -> list[Subject]:
    """A set's story includes its Machines'."""
    known = list(subjects(records).values())
    if name is None:
        return known
    named = [each for each in known if name in each.names]
    if not named:
        hint = did_you_mean(name, {one for each in known for one in each.names})
        raise UserError(f"The log knows no Machine, set, Node or instance named {name}.{hint}")
    owners = {id for each in named for id in each.ids}
    return named + [each for each in known if (owner := each.entity.view.owner) and owner.uid in owners]


def show_transitions(records: list[Record], name: str | None) -> None:
    ids = {each.entity.id for each in choose(records, name)}
    for record in records:
        if isinstance(record, Transitioned) and record.entity in ids:
            say_json(record, indent=0)


def show_story(records: list[Record], name: str | None, origin: str) -> None:
    told = choose(records, name)
    steps, fleet = story(records, told)
    say(heading(fleet, origin))
    for subject in (each for each in told if name in each.names):
        say(_title(subject))
    is_one = len(told) == 1
    times = "%H:%M:%S" if {step.time.date() for step in steps} <= {fleet.now.date()} else "%Y-%m-%d %H:%M:%S"
    header = ["SEQ", "TIME", "NAME", "ENTERED", "FOR", "WHAT"]
    rows = [[s.seq, s.time.strftime(times), s.name, s.entered, _stay(s, fleet), s.what] for s in steps]
    if is_one:
        header, rows = header[:2] + header[3:], [row[:2] + row[3:] for row in rows]
    say_table(header, rows)
    if is_one and (machine := fleet.machines.get(told[0].entity.id)):
        _show_outlook(machine)


def verify(records: list[Record]) -> bool:
    divergence = first_divergence(records)
    if divergence is None:
        say(f"Verified {counted(len(records), 'record')}: this version decides the same")
        return True
    decision = divergence.recorded or divergence.decided
    assert decision is not None
    say(f"Diverged at record {decision.seq}")
    causes = [each for each in divergence.facts if each.seq == decision.cause]
    pairs = [("Recorded", divergence.recorded), ("Decided", divergence.decided)]
    for label, record in [*(("Cause", each) for each in causes), *pairs]:
        say(f"  {label:9} {msgspec.json.encode(record).decode() if record else 'nothing'}")
    return False


def _title(subject: Subject) -> str:
    entity = subject.entity
    owner = f"set {entity.view.owner.name}" if entity.view.owner else ""
    instance = entity.instance_id if isinstance(entity, Machine) else ""
    return "  ".join(
        filter(None, [f"{type(entity).__name__} {entity.name}", owner, entity.authority, instance])
    )


def _stay(step: Step, fleet: Fleet) -> str:
    return span((step.left or fleet.now) - step.time) if step.entered not in ("", "Deleted") else ""


def _show_outlook(machine: Machine) -> None:
    if waits_for := MACHINE.states[machine.state].waits_for:
        say(f"Waits for {waits_for}")
    for edge in MACHINE.ways_out(machine.state):
        say(f"Next  {edge.dest}, once: {edge.guard.__name__.replace('_', ' ')}")
    for each in machine.requests.values():
        why = f"the duty {each.effect.duty} is off" if each.withheld else each.error or "under way"
        say(f"Held  {request(each.effect)}: {why}")
