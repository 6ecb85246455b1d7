"""`machinelog status`, as text."""

from datetime import UTC, datetime

from engine.cli.reading import heading
from engine.cli.terminal import say, say_table
from projections.overview import overview
from projections.wording import span
from statecharts.fleet import Fleet


def show_status(fleet: Fleet, origin: str, is_live: bool) -> None:
    found, now = overview(fleet), datetime.now(UTC) if is_live and fleet.running else fleet.now
    say(heading(fleet, origin))
    for scopes in fleet.sources.values():
        for source in scopes.values():
            if source.state != "complete" and not source.lacking:
                say(f"Not seen: {source.kind} objects. {source.reason}")
    say()
    if found.machine_sets:
        say_table(
            ["SET", "DESIRED", "CURRENT", "READY", "AVAILABLE", "AUTHORITY"],
            [
                [s.name, s.desired_replicas, s.replicas, s.ready_replicas, s.available_replicas, s.authority]
                for s in found.machine_sets
            ],
        )
        say()
    if found.machines:
        say_table(
            ["MACHINE", "STATE", "FOR", "INSTANCE", "NODE", "AUTHORITY"],
            [
                [m.name, m.state, span(now - m.since), m.instance_id, m.node, m.authority]
                for m in found.machines
            ],
        )
    else:
        say("No Machines")
    notes = [f"{each.name}: {each.problem}" for each in found.machine_sets if each.problem]
    for machine in found.machines:
        if machine.problem or machine.overdue:
            notes.append(f"{machine.name}: {machine.problem or f'overdue; it waits for {machine.waits_for}'}")
    for line in ["", *notes] if notes else ():
        say(line)
