"""Serves /healthz, /readyz, /metrics and the page."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from engine import clock, isolation, metrics
from engine.daemon.leader_election import Leader
from engine.errors import UserError, cause_of
from engine.page.feed import Feed
from engine.page.routes import routes
from projections.findings import blocked
from projections.findings.diagnosis import CODES, findings
from projections.findings.finding import Finding
from projections.status.overview import MachineRow, machine_row
from projections.status.rollout_status import outdated_count
from projections.status.withheld import withheld_requests
from statecharts.charts.machine import MACHINE
from statecharts.charts.rollout import ROLLOUT
from statecharts.model.effects import DUTIES
from statecharts.policies.health import restriction


@asynccontextmanager
async def listening(host: str, port: int, leader: Leader, feed: Feed) -> AsyncIterator[None]:
    async def alive(_: web.Request) -> web.Response:
        return web.Response(text="ok\n")

    async def ready(_: web.Request) -> web.Response:
        problem = leader.problem
        role = "leader" if leader.is_writing else "standby"
        return web.Response(status=503 if problem else 200, text=f"{problem or role}\n")

    async def measures(_: web.Request) -> web.Response:
        with isolation.contained("the metrics"):
            _measure(leader)
        return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    app = web.Application()
    app.add_routes([web.get("/healthz", alive), web.get("/readyz", ready), web.get("/metrics", measures)])
    app.add_routes(routes(lambda: leader.fleet, feed))
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port).start()
        except OSError as error:
            raise UserError(f"Cannot listen on {host}:{port}: {cause_of(error)}. Change --listen.") from None
        yield
    finally:
        await runner.cleanup()
        await feed.close()


def _measure(leader: Leader) -> None:
    fleet = leader.fleet
    metrics.LOG_SEQ.set(fleet.seq)
    metrics.LEADER.set(leader.is_writing)
    metrics.LOG_LAG.set(leader.lag)
    metrics.LOG_UP.set(not leader.cannot_write)
    metrics.PAUSED.set(fleet.is_paused)
    metrics.LIMITED.set(any(each.warnings.get("RemovalsLimited") for each in fleet.entities()))
    aside = Counter(kind for kind, _ in blocked.unreadable_objects(fleet))
    aside.update(blocked.KINDS[type(each)] for each in fleet.entities() if each.fault)
    for kind in {*fleet.sources, *aside}:
        metrics.SET_ASIDE.labels(kind).set(aside[kind])
    now, by_state = clock.now(), {state: list[MachineRow]() for state in MACHINE.states}
    for machine in fleet.machines.values():
        by_state[machine.state].append(machine_row(fleet, machine))
    metrics.LONGEST_STAYER.clear()
    for state, there in by_state.items():
        if first := min(there, key=lambda each: (each.since, each.name), default=None):
            metrics.LONGEST_STAYER.labels(state, first.name).set((now - first.since).total_seconds())
        metrics.MACHINES.labels(state).set(len(there))
        metrics.OVERDUE.labels(state).set(sum(each.overdue for each in there))
        metrics.LONGEST_STAY.labels(state).set(
            (now - min((s.since for s in there), default=now)).total_seconds()
        )
    _measure_findings(findings(fleet, now=clock.now()))
    rolling = Counter[str](each.rollout_state for each in fleet.sets.values())
    for path in ROLLOUT.states:
        metrics.ROLLOUTS.labels(path).set(rolling[path])
    metrics.OUTDATED.clear()
    for machine_set in fleet.sets.values():
        metrics.OUTDATED.labels(machine_set.name).set(outdated_count(fleet, machine_set))
    left = Counter(each.duty for each in withheld_requests(fleet))
    for duty in DUTIES:
        metrics.UNDONE.labels(duty).set(left[duty])
    metrics.RESTRICTED.clear()
    for check in fleet.checks.values():
        metrics.RESTRICTED.labels(check.name).set(bool(restriction(check)))
    metrics.SOURCE_UP.clear()
    for kind in fleet.sources:
        metrics.SOURCE_UP.labels(kind).set(fleet.sources.can_trust_absence(kind))


def _measure_findings(found: list[Finding]) -> None:
    """Oldest first, where the age is known, so that a new finding does not end the alert of another."""
    counts = Counter[tuple[str, str]]()
    metrics.FINDING_OBJECTS.clear()
    for each in sorted(found, key=lambda each: each.since.timestamp() if each.since else 0):
        counts[each.code, each.severity] += 1
        if counts[each.code, each.severity] <= metrics.MOST_NAMED:
            series = metrics.FINDING_OBJECTS.labels(each.code, each.severity, each.kind, each.name)
            series.inc(1 + len(each.others))
    for code in CODES:
        for severity in ("error", "warning"):
            metrics.FINDINGS.labels(code, severity).set(counts[code, severity])
