"""What can happen next to a Machine or a set, and what holds it."""

from collections.abc import Iterator
from typing import Any

from projections.changes import request
from projections.findings import held
from projections.wording import in_words, span
from statecharts.authority import AUTHORITY
from statecharts.chart import Chart
from statecharts.entities import Machine, MachineSet
from statecharts.fleet import Fleet
from statecharts.machine import MACHINE, is_overdue, waits_for
from statecharts.pairing import is_paused
from statecharts.policies import scaling
from statecharts.situation import Situation


def outlook(fleet: Fleet, entity: Machine | MachineSet) -> Iterator[tuple[str, str]]:
    """Lines, each with its label."""
    if isinstance(entity, Machine):
        s = Situation(fleet, entity)
        lack = waits_for(s)
        waiting = lack and f", waiting for {lack}{' (overdue)' if is_overdue(s) else ''}"
        yield "Now", f"{entity.state} for {span(fleet.now - s.since)}{waiting}"
        yield from _ways_out(MACHINE, entity.state)
    elif why := scaling.why_held(fleet, entity):
        yield "Held", why
    elif lack := scaling.waits_for(fleet, entity):
        yield "Held", f"it creates no Machine, and waits for {lack}"
    if is_paused(entity.view):
        yield "Held", "it is paused, by its annotation or by its Cluster"
    if lack := AUTHORITY.states[entity.authority].waits_for:
        yield "Now", f"authority {entity.authority}, waiting for {lack}"
        yield from _ways_out(AUTHORITY, entity.authority)
    for each in entity.requests.values():
        off = "paused" if fleet.is_paused else "off"
        why = f"the duty `{each.effect.duty}` would do it, but is {off}" if each.withheld else each.error
        yield "Held" if why else "Doing", f"{request(each.effect)}{why and ': '}{why}"
    yield from (("Held", each.words) for each in held.declined(fleet, entity))
    if why := entity.fault or entity.warnings.get("RemovalsLimited", ""):
        yield "Held", why
    for kind, last in entity.settled.items():
        if last.result == "failed" and kind not in entity.requests:
            yield "Held", f"{kind} failed: {last.message}"


def _ways_out(chart: Chart[Any], path: str) -> Iterator[tuple[str, str]]:
    """A chart rests only where every guard is shut. The ways forward come before those open to any state."""
    for edge in sorted(chart.ways_out(path), key=lambda edge: len(edge.sources.split()) > 2):
        yield "Next", f"{edge.dest}, shut until: {in_words(edge.guard.__name__)}"
