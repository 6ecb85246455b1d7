"""`machinelog status`, as text."""

from collections.abc import Sequence

from engine import clock
from engine.cli.reading import heading
from engine.cli.terminal import say, say_table
from projections.findings.diagnosis import not_checked
from projections.status.overview import PoolRow, overview
from projections.wording import span
from statecharts.state.fleet import Fleet


def show_status(fleet: Fleet, origin: str, is_live: bool) -> None:
    found, now = (
        overview(fleet),
        clock.now() if is_live and fleet.running and not fleet.is_dump else fleet.now,
    )
    say(heading(fleet, origin))
    if found.paused:
        say("PAUSED by the ConfigMap machinelog: nothing is changed")
    if gaps := not_checked(fleet):
        say(f"Not checked: {'; '.join(gaps)}")
    _table(
        "SET DESIRED CURRENT READY AVAILABLE OUTDATED AUTHORITY",
        [
            [
                s.name,
                s.desired_replicas,
                s.replicas,
                s.ready_replicas,
                s.available_replicas,
                s.outdated_replicas,
                s.authority,
            ]
            for s in found.machine_sets
        ],
    )
    _table(
        "MACHINE STATE FOR INSTANCE NODE AUTHORITY",
        [[m.name, m.state, span(now - m.since), m.instance_id, m.node, m.authority] for m in found.machines],
    )
    if not found.machines and fleet.sources.can_trust_absence("Machine"):
        say()
        say("No Machines")
    _table("POOL NODES UPDATED READY UNAVAILABLE DEGRADED CONDITIONS CONFIG", list(map(_pool, found.pools)))
    _table(
        "SYNC NAME AUTHORITY WANTED SYNCHRONIZED REASON",
        [[s.kind, s.name, s.authority, s.wanted, s.synchronized, s.reason] for s in found.sync],
    )
    notes = [f"{each.name}: {each.problem}" for each in found.machine_sets if each.problem]
    notes += [f"{s.name}: its rollout is in {s.rollout}" for s in found.machine_sets if s.rollout != "Idle"]
    for machine in found.machines:
        if machine.problem or machine.overdue:
            notes.append(f"{machine.name}: {machine.problem or f'overdue; it waits for {machine.waits_for}'}")
    notes += [f"{each.name}: {each.message}" for each in found.sync if each.synchronized is False]
    for pool in found.pools:
        updating = [each.message for each in pool.conditions if each.type == "Updating"]
        notes += [f"{pool.name}: {line}" for line in (pool.problem, *updating) if line]
    for line in ["", *notes] if notes else ():
        say(line)
    if found.undone:
        say()
        say("Nobody has done these. machinelog would, if it were allowed to:")
        say_table(
            ["FOR", "WANTED", "DUTY", "ACTION"],
            [[u.name, span(now - u.since), u.duty, u.action] for u in found.undone],
        )


def _table(header: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        say_table(header.split(), rows)


def _pool(pool: PoolRow) -> list[object]:
    holding = [each.type for each in pool.conditions if each.status == "True"] + ["Paused"] * pool.paused
    return [
        pool.name,
        pool.machine_count,
        pool.updated_machine_count,
        pool.ready_machine_count,
        pool.unavailable_machine_count,
        pool.degraded_machine_count,
        ",".join(holding) or None,
        pool.configuration,
    ]
