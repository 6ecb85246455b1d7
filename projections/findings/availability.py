"""PoolUnavailable: no Node of a pool takes pods, and no other finding says so."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.findings import commands
from projections.findings.finding import Finding, Keyed, Waiting
from projections.findings.pools import MOST_NAMED
from projections.findings.readiness import is_not_ready
from projections.status.node_updates import node_updates
from projections.wording import some
from statecharts.model.views import NodeView
from statecharts.policies import pool_trust
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.pool_counts import HEALTHY_STATUS

PATIENCE = timedelta(minutes=10)


def of_fleet(fleet: Fleet, now: datetime) -> Iterator[Keyed]:
    return ((None, each) for each in _of_pools(fleet) if _is_overdue(each, now))


def waiting(fleet: Fleet, now: datetime) -> Iterator[Waiting]:
    for each in _of_pools(fleet):
        if not _is_overdue(each, now):
            yield Waiting(
                kind=each.kind,
                name=each.name,
                message=each.headline,
                since=each.since,
                evidence=each.evidence,
                related=each.related,
            )


def _is_overdue(finding: Finding, now: datetime) -> bool:
    return finding.since is not None and now >= finding.since + PATIENCE


def _of_pools(fleet: Fleet) -> Iterator[Finding]:
    for name, pool in sorted(fleet.pools_by_name.items()) if pool_trust.can_trust_members(fleet) else ():
        counts = fleet.pool_counts.counts(name)
        if 0 < counts.machine_count == counts.unavailable_machine_count and (found := _of_pool(fleet, pool)):
            yield found


def _of_pool(fleet: Fleet, pool: Pool) -> Finding | None:
    rows = node_updates(fleet, pool)
    nodes = [fleet.nodes[each.name] for each in rows]
    staying = [n for n in nodes if not any(m.view.deleted for m in fleet.machines.find(("node", n.name)))]
    if any(each.step not in ("Updated", "Paused") for each in rows) or all(map(is_not_ready, staying)):
        return None  # an update, a deletion and a Node that is not Ready have findings of their own
    times = [_unavailable_since(fleet, each) for each in nodes]
    fix = []
    if cordoned := [each.name for each in staying if each.cordoned]:
        fix += [
            "Find out who cordoned them. If they may take pods again:",
            commands.oc("adm", "uncordon", *map(commands.value, cordoned)),
        ]
    if any(each.unavailable != "cordoned" for each in rows):
        fix.append("Fix what their conditions report. Look first for a cause that they share.")
    return Finding(
        code="PoolUnavailable",
        severity="warning",
        kind="MachineConfigPool",
        name=pool.name,
        related=[each.name for each in rows],
        headline=f"Pool {pool.name} has no available Node",
        cause=f"Each is cordoned or unhealthy ({some(sorted({e.unavailable or '' for e in rows}))}).",
        since=max(filter(None, times)) if all(times) else None,
        evidence=[f"Node {each.name}: {each.unavailable}" for each in rows[:MOST_NAMED]],
        confirm=[commands.oc("describe", "node", *(commands.value(e.name) for e in rows[:MOST_NAMED]))],
        fix=fix,
    )


def _unavailable_since(fleet: Fleet, node: NodeView) -> datetime | None:
    times = [
        each.since for each in node.conditions if each.status != HEALTHY_STATUS.get(each.type, each.status)
    ]
    if node.cordoned:
        times.append(node.cordoned_since or fleet.node_changes.get(node.name))
    return min(filter(None, times), default=None)
