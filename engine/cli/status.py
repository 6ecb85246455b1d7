"""`machinelog status`."""

import io
import math
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import redirect_stdout
from dataclasses import dataclass
from itertools import accumulate

import msgspec

from engine.cli.reading import heading
from engine.cli.terminal import say, say_json, say_table
from engine.cli.values import present
from engine.errors import NoSuchName
from projections.findings.diagnosis import not_checked
from projections.status.node_updates import NodeUpdate, node_updates
from projections.status.overview import Overview, PoolRow, overview, pool_rows
from projections.wording import did_you_mean, span
from statecharts.state.fleet import Fleet

CLEAR = "\x1b[H\x1b[J"
REDRAW_SECONDS = 1
POOL_COLUMNS = "POOL NODES UPDATED READY UNAVAILABLE DEGRADED CONDITIONS CONFIG"


@dataclass(frozen=True)
class Status:
    """What was asked for."""

    pool: str | None
    with_nodes: bool
    as_json: bool
    is_live: bool

    def show(self, fleet: Fleet, origin: str, write: Callable[[object], None] = say_json) -> bool:
        if self.as_json:
            write(self.answer(fleet, origin))
        elif self.pool is not None or self.with_nodes:
            show_pool(fleet, origin, self.pool, self.with_nodes, self.is_live)
        else:
            show_status(fleet, origin, self.is_live)
        return True

    def answer(self, fleet: Fleet, origin: str) -> object:
        if self.pool is None and not self.with_nodes:
            return overview(fleet)
        pools, nodes = _pools_and_nodes(fleet, origin, self.pool)
        return {"seq": fleet.seq, "pools": pools} | ({"nodes": nodes} if self.with_nodes else {})


class Watcher:
    """Redraws a terminal, so that ages move on. Anything else gets the status again once it has changed."""

    def __init__(self, status: Status) -> None:
        self._status, self._redraws = status, sys.stdout.isatty() and not status.as_json
        self._due = 0.0
        self._said: object = None

    def show(self, fleet: Fleet, origin: str) -> None:
        if time.monotonic() < self._due:
            return
        if self._redraws:
            with redirect_stdout(io.StringIO()) as text:
                self._status.show(fleet, origin)
            print(CLEAR + _fitted(text.getvalue().splitlines()), end="")
        elif (now := self._content(fleet, origin)) != self._said:
            if self._said and not self._status.as_json:
                say()
            self._status.show(fleet, origin, lambda answer: say_json(answer, indent=0))
            self._said = now
        sys.stdout.flush()
        self._due = time.monotonic() + REDRAW_SECONDS

    def _content(self, fleet: Fleet, origin: str) -> object:
        answer = msgspec.to_builtins(self._status.answer(fleet, origin)) | {"seq": None}
        return answer, None if self._status.as_json else not_checked(fleet)


def _fitted(lines: list[str]) -> str:
    """What is taller than the terminal would push the heading and the sets out of sight."""
    width, height = shutil.get_terminal_size()
    rows = accumulate(max(1, math.ceil(len(line) / width)) for line in lines)
    shown = sum(used <= height - 2 for used in rows)
    rest = [f"... and {len(lines) - shown} more lines"] if shown < len(lines) else []
    return "".join(f"{line}\n" for line in lines[:shown] + rest)


def show_status(fleet: Fleet, origin: str, is_live: bool) -> None:
    found, now = overview(fleet), present(fleet, is_live)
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
                *_counts(s.replicas, s.ready_replicas, s.available_replicas, s.outdated_replicas),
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
    _table(POOL_COLUMNS, list(map(_pool, found.pools)))
    _table(
        "SYNC NAME AUTHORITY WANTED SYNCHRONIZED REASON",
        [[s.kind, s.name, s.authority, s.wanted, s.synchronized, s.reason] for s in found.sync],
    )
    notes = _once(_notes(found), [each.problem for each in found.machine_sets if each.problem])
    for line in ["", *notes] if notes else ():
        say(line)
    if found.undone:
        say()
        say("Nobody has done these. machinelog would, if it were allowed to:")
        say_table(
            ["FOR", "WANTED", "DUTY", "ACTION"],
            [[u.name, span(now - u.since), u.duty, u.action] for u in found.undone],
        )


def _pools_and_nodes(fleet: Fleet, origin: str, name: str | None) -> tuple[list[PoolRow], list[NodeUpdate]]:
    """That pool, or all of them."""
    if name is not None and name not in fleet.pools_by_name:
        raise NoSuchName(
            f"{origin} has no MachineConfigPool named {name}.{did_you_mean(name, fleet.pools_by_name)}"
        )
    pools = [each for each in pool_rows(fleet) if name in (None, each.name)]
    nodes = [row for each in pools for row in node_updates(fleet, fleet.pools_by_name[each.name])]
    return pools, nodes


def show_pool(fleet: Fleet, origin: str, name: str | None, with_nodes: bool, is_live: bool) -> None:
    pools, nodes = _pools_and_nodes(fleet, origin, name)
    now = present(fleet, is_live)
    say(heading(fleet, origin))
    if gaps := not_checked(fleet):
        say(f"Not checked: {'; '.join(gaps)}")
    _table(POOL_COLUMNS, list(map(_pool, pools)))
    _table(
        "NODE POOL STEP FOR CONFIG NOTE",
        [
            [
                n.name,
                n.pool,
                n.step,
                n.since and span(now - n.since),
                n.current,
                "; ".join(filter(None, (n.unavailable, n.reason))) or None,
            ]
            for n in nodes
            if with_nodes
        ],
    )
    notes = _once(_pool_notes(pools))
    for line in ["", *notes] if notes else ():
        say(line)


def _notes(found: Overview) -> Iterator[tuple[str, str]]:
    """Each with the name of its object."""
    yield from ((each.name, each.problem) for each in found.machine_sets if each.problem)
    yield from ((s.name, f"its rollout is in {s.rollout}") for s in found.machine_sets if s.rollout != "Idle")
    for machine in found.machines:
        if machine.problem or machine.overdue:
            yield machine.name, machine.problem or f"overdue; it waits for {machine.waits_for}"
    yield from (
        (each.name, each.message) for each in found.sync if each.synchronized is False and each.message
    )
    yield from _pool_notes(found.pools)


def _pool_notes(pools: list[PoolRow]) -> Iterator[tuple[str, str]]:
    for pool in pools:
        updating = [each.message for each in pool.conditions if each.type == "Updating"]
        if pool.updated_machine_count == pool.machine_count and pool.unavailable_machine_count:
            # The condition copies the operator's, which says that these are updating.
            updating = [each for each in updating if not each.startswith("All nodes are updating")]
            updating.append(f"Every Node has {pool.target}. Unavailable: {pool.unavailable_machine_count}")
        yield from ((pool.name, line) for line in (pool.problem, *updating) if line)


def _once(notes: Iterable[tuple[str, str]], of_sets: Sequence[str] = ()) -> list[str]:
    """Objects with one message share a line, also where a set's message quotes that of its Machines."""
    names: dict[str, dict[str, None]] = {}
    for name, message in notes:
        line = next((each for each in of_sets if message.rstrip(".") in each), message)
        names.setdefault(line, {})[name] = None
    return [f"{', '.join(each)}: {message}" for message, each in names.items()]


def _table(header: str, rows: Sequence[Sequence[object]]) -> None:
    if rows:
        say()
        say_table(header.split(), rows)


def _counts(*counts: int | None) -> list[object]:
    return ["?" if each is None else each for each in counts]


def _pool(pool: PoolRow) -> list[object]:
    holding = [each.type for each in pool.conditions if each.status == "True"] + ["Paused"] * pool.paused
    return [
        pool.name,
        *_counts(
            pool.machine_count,
            pool.updated_machine_count,
            pool.ready_machine_count,
            pool.unavailable_machine_count,
            pool.degraded_machine_count,
        ),
        ",".join(holding) or None,
        pool.configuration,
    ]
