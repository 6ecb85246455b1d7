"""PoolStalled: whatever keeps an update from reaching a Node. Until it is overdue, the pool only waits."""

import re
from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.findings import commands, drains
from projections.findings.finding import Finding, Keyed, Waiting
from projections.findings.pools import MOST_NAMED, OPERATOR
from projections.status import pool_status
from projections.status.node_updates import UNDER_WAY, NodeUpdate, node_updates, pending_since
from projections.wording import counted, moment, some
from statecharts.charts.machine import MACHINE
from statecharts.model import names
from statecharts.model.views import NodeView
from statecharts.policies import pool_trust
from statecharts.state import fold_pools
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.pool_counts import HEALTHY_STATUS

PATIENCE = timedelta(minutes=10)  # while no Node updates
LONGEST_STEP = timedelta(hours=1)  # which the operator allows a drain
HOPELESS_DRAIN = timedelta(seconds=MACHINE.states["Deleting.Draining"].deadline or 0)
CONTROLLER_LOGS = commands.oc(*OPERATOR, "logs", "deployment/machine-config-controller", "--tail=50")


def of_fleet(fleet: Fleet, now: datetime) -> Iterator[Keyed]:
    yield from ((None, each) for each in _of_pools(fleet, now) if isinstance(each, Finding))
    yield from _in_no_pool(fleet, now)


def waiting(fleet: Fleet, now: datetime) -> Iterator[Waiting]:
    return (each for each in _of_pools(fleet, now) if isinstance(each, Waiting))


def _of_pools(fleet: Fleet, now: datetime) -> Iterator[Finding | Waiting]:
    for _, pool in sorted(fleet.pools_by_name.items()):
        counts = fleet.pool_counts.counts(pool.name)
        is_known = pool.view.gets_a_status and pool_trust.can_trust_updates(fleet, pool)
        if is_known and counts.updated_machine_count < counts.machine_count:
            rows = node_updates(fleet, pool)
            if moving := [each for each in rows if each.step in UNDER_WAY]:
                yield from _of_moving(fleet, pool, moving, now)
            if pool.view.paused or not moving:
                yield from _of_idle(fleet, pool, rows, now)


def _of_moving(
    fleet: Fleet, pool: Pool, moving: list[NodeUpdate], now: datetime
) -> Iterator[Finding | Waiting]:
    # Where nothing dates a step, it is late once the pool has had that long for every one of its Nodes.
    began, size = pending_since(pool), fleet.pool_counts.counts(pool.name).machine_count
    is_pool_late = began is not None and now - began >= LONGEST_STEP * (size + 1)
    late = [each for each in moving if (now - each.since >= LONGEST_STEP if each.since else is_pool_late)]
    for each in moving:
        blockers = drains.blockers(fleet, each.name) if each.step == "Draining" else []
        if not blockers or each in late:
            continue
        if blockers[0].is_lasting and each.since and now - each.since >= HOPELESS_DRAIN:
            late.append(each)
        else:
            yield Waiting(
                kind="MachineConfigPool",
                name=pool.name,
                message=f"Pool {pool.name} waits for pods to leave Node {each.name}",
                since=each.since,
                evidence=[one.words for one in blockers[:MOST_NAMED]],
                related=[each.name],
            )
    if not late:
        return
    finding = _stalled(pool, late, f"{_nodes(late)} should have finished updating by now.")
    finding.since = min(filter(None, (each.since for each in late)), default=began)
    finding.confirm = [_daemon_of(each.name) for each in late[:MOST_NAMED]] + [CONTROLLER_LOGS]
    draining = [each.name for each in late if each.step == "Draining"]
    if len(draining) < len(late):
        finding.fix.append("Read the log of the Node's machine config daemon, or its console if it is down.")
    if not drains.explain(fleet, draining, finding) and draining:
        finding.fix.append(
            "The controller's log names the pods that it cannot evict. Give them room elsewhere."
        )
    yield finding


def _of_idle(fleet: Fleet, pool: Pool, rows: list[NodeUpdate], now: datetime) -> Iterator[Finding | Waiting]:
    """No Node of the pool is updating, or no other may begin."""
    left = [each for each in rows if each.step in ("Pending", "Paused")]
    if pool.view.configuration != pool.view.target:
        left += [each for each in rows if each.step == "Unknown"]
    if (
        not left
        or "RenderDegraded" in pool.view.degraded_conditions
        or pool_status.build_has_failed(fleet, pool)
    ):
        return  # those two are PoolDegraded
    wait = Waiting(kind="MachineConfigPool", name=pool.name, message="", related=[each.name for each in left])
    config, build = fold_pools.layering(fleet, pool.view)
    if pool.view.paused or (config and not (build and build.state == "Succeeded")):
        why = "is paused" if pool.view.paused else "waits for its OS image to be built"
        wait.message = f"Pool {pool.name} {why}, so {pool.view.target} does not reach {_nodes(left)}"
        wait.since = pool.target_since
        yield wait
        return
    finding = _why_idle(fleet, pool, rows, left)
    if finding and finding.since and now >= finding.since + PATIENCE:
        yield finding
    elif finding and finding.severity == "error":
        wait.message, wait.since = f"The update of pool {pool.name} waits", finding.since
        wait.evidence, wait.related = [finding.cause, *finding.evidence], finding.related
        yield wait


def _why_idle(fleet: Fleet, pool: Pool, rows: list[NodeUpdate], left: list[NodeUpdate]) -> Finding | None:
    began, recorded = pending_since(pool) or pool.view.created, pool.view.recorded
    size = max(len(rows), recorded.machine_count if recorded and fleet.is_dump else 0)
    limit, degraded = _max_unavailable(pool, size), sum(each.step == "Degraded" for each in rows)
    unavailable = [each for each in rows if each.unavailable and each.step != "Degraded"]
    if limit is None:
        cause = f"Its spec.maxUnavailable is {pool.view.max_unavailable}, which is no number or percentage."
        finding = _stalled(pool, left, cause)
        finding.since, finding.fix = began, ["Correct that field:", commands.on("edit", pool.view)]
        return finding
    if degraded >= limit:
        return None  # PoolDegraded
    if len(unavailable) + degraded >= limit:
        cause = f"Its maxUnavailable is {limit}, and is used up by {_nodes(unavailable)}"
        cause += f" and {counted(degraded, 'degraded Node')}" if degraded else ""
        return _held_by(fleet, pool, unavailable, f"{cause}, so no other Node may begin.", left, began)
    if all(each.unavailable for each in left):
        cause = f"The operator passes over {_nodes(left)}: it begins only with a Node that is available."
        return _held_by(fleet, pool, left, cause, left, began)
    if not pool_trust.can_trust_members(fleet) or size > len(rows):
        return None  # a Node that was not seen may be updating
    finding = _stalled(pool, left, "No Node is updating, though one may. Likely the controller is down.")
    nodes = [fleet.nodes[each.name] for each in rows]
    finding.since = max(began, *(_last_change(fleet, each) for each in nodes))
    finding.severity, finding.confirm = "warning", [commands.oc(*OPERATOR, "get", "pods"), CONTROLLER_LOGS]
    finding.fix = ["Start the machine config controller, or fix the error in its log."]
    return finding


def _held_by(
    fleet: Fleet, pool: Pool, holders: list[NodeUpdate], cause: str, left: list[NodeUpdate], began: datetime
) -> Finding:
    finding, nodes = _stalled(pool, holders, cause), [fleet.nodes[each.name] for each in holders]
    finding.since = max(began, *(_last_change(fleet, each) for each in nodes))
    finding.evidence.append(f"{counted(len(left), 'Node')} still to update: {some([e.name for e in left])}")
    finding.related += [each.name for each in left]
    finding.confirm = [commands.oc("describe", "node", *(commands.value(each.name) for each in nodes))]
    leaving = [
        each.name for each in nodes if any(m.view.deleted for m in fleet.machines.find(("node", each.name)))
    ]
    if cordoned := [each.name for each in nodes if each.cordoned and each.name not in leaving]:
        finding.fix += [
            "Find out who cordoned it. If it may take pods again:",
            commands.oc("adm", "uncordon", *map(commands.value, cordoned)),
        ]
    if leaving:
        finding.fix.append(f"Let the deletion of the Machine of {some(leaving)} finish. Do not uncordon it.")
    if ill := [each.name for each in holders if each.unavailable != "cordoned" and each.name not in leaving]:
        finding.fix.append(f"Make {some(ill)} healthy again. The update then goes on by itself.")
    return finding


def _stalled(pool: Pool, rows: list[NodeUpdate], cause: str) -> Finding:
    return Finding(
        code="PoolStalled",
        kind="MachineConfigPool",
        name=pool.name,
        related=[each.name for each in rows],
        headline=f"The update of pool {pool.name} to {pool.view.target} has stalled",
        cause=cause,
        evidence=[
            f"Node {each.name} is {each.step}"
            + (f" since {moment(each.since)}" if each.since else "")
            + (f", and is {each.unavailable}" if each.unavailable else "")
            for each in rows[:MOST_NAMED]
        ],
    )


def _in_no_pool(fleet: Fleet, now: datetime) -> Iterator[Keyed]:
    counts = fleet.pool_counts
    if not pool_trust.can_trust_members(fleet) or not {"master", "worker"} <= counts.rules.keys():
        return
    for name in sorted(fleet.nodes.keys() - counts.pool_of.keys() - counts.contested.keys()):
        node = fleet.nodes[name]
        config = node.annotations.get(names.CURRENT_CONFIG_ANNOTATION)
        if config and node.labels.get(names.OS_LABEL) != "windows" and now >= node.created + PATIENCE:
            yield (
                "no pool",
                Finding(
                    code="PoolStalled",
                    severity="warning",
                    kind="Node",
                    name=name,
                    headline=f"Node {name} is in no pool, so no update reaches it",
                    cause="Its labels match the nodeSelector of no MachineConfigPool.",
                    evidence=[f"It runs {config}"],
                    confirm=[commands.on_node("get", name, "--show-labels")],
                    fix=[
                        "Give it the role label of its pool. It is then drained and rebooted if it is behind."
                    ],
                ),
            )


def _max_unavailable(pool: Pool, size: int) -> int | None:
    """A percentage is rounded down, and the least is 1."""
    found = re.fullmatch(r"(-?[0-9]+)(%?)", pool.view.max_unavailable or "1")
    return max(int(found[1]) * size // 100 if found[2] else int(found[1]), 1) if found else None


def _last_change(fleet: Fleet, node: NodeView) -> datetime:
    times = [each.since for each in node.conditions if each.type in HEALTHY_STATUS]
    return max(filter(None, (node.created, node.cordoned_since, fleet.node_changes.get(node.name), *times)))


def _nodes(rows: list[NodeUpdate]) -> str:
    return f"Node{'s' if len(rows) > 1 else ''} {some([each.name for each in rows])}"


def _daemon_of(node: str) -> str:
    where = f"--field-selector=spec.nodeName={node}"
    return commands.oc(*OPERATOR, "get", "pods", "-l", "k8s-app=machine-config-daemon", where)
