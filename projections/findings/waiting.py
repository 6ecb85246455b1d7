"""What is held up without being a finding: it is not yet overdue, or somebody asked for the wait."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from projections.findings import blocked, drains, readiness, shortage
from projections.findings.about import about
from projections.findings.finding import Waiting
from projections.status.overview import has_seen_machines
from projections.status.rollout_status import lacking_pods, still_due
from projections.status.rollout_status import waits_for as rollout_waits_for
from projections.status.set_status import set_status
from projections.wording import counted, moment, sentence, some
from statecharts.model.pairing import is_paused_by_user
from statecharts.policies import health
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.rollouts.scope import RolloutScope
from statecharts.state.entities import Entity, HealthCheck, Machine, MachineSet
from statecharts.state.fleet import Fleet

MOST_NAMED = 10

ROLLOUT_WAITS = (
    "Waiting.Blocked",
    "Waiting.Paused",
    "Waiting.Scheduled",
    "Replacing.Queued",
    "Replacing.AwaitingPods",
)


def of_entity(fleet: Fleet, entity: Entity, now: datetime) -> Iterator[Waiting]:
    match entity:
        case Machine():
            yield from _of_deletion(MachineScope(fleet, entity))
        case MachineSet():
            yield from _of_paused_set(fleet, entity)
            yield from shortage.waiting(fleet, entity, now)
            yield from _of_rollout(fleet, entity)
        case HealthCheck():
            yield from _of_check(fleet, entity)


def of_nodes(fleet: Fleet, now: datetime) -> Iterator[Waiting]:
    for name, node in sorted(fleet.nodes.items()):
        if (
            readiness.is_not_ready(node)
            and now < (since := readiness.not_ready_since(node)) + readiness.PATIENCE
        ):
            yield Waiting(
                kind="Node",
                name=name,
                message=f"Node {name} is not Ready",
                since=since,
                evidence=[readiness.ready_line(node)],
                related=[each.name for each in fleet.machines.find(("node", name))],
            )


def drain_ends(s: MachineScope) -> datetime | None:
    """By the Cluster API's nodeDrainTimeout."""
    view = s.view
    if view.drain_timeout and view.drain_started and s.machine.state == "Deleting.Draining":
        return view.drain_started + timedelta(seconds=view.drain_timeout)
    return None


def timeout_line(end: datetime) -> str:
    return (
        f"At {moment(end)} its nodeDrainTimeout is up, and the instance is terminated whatever a budget says"
    )


def _of_deletion(s: MachineScope) -> Iterator[Waiting]:
    state, name = s.machine.state, s.machine.name
    if state in ("Deleting.PreDrainHooks", "Deleting.PreTerminateHooks"):
        stage, hooks = (
            ("preDrain", s.view.pre_drain) if "PreDrain" in state else ("preTerminate", s.view.pre_terminate)
        )
        held = some([f"{each.name} (owner {each.owner})" for each in hooks])
        yield Waiting(**about(s), message=f"Machine {name} waits for the {stage} hook {held}", since=s.since)
    elif state == "Deleting.Draining":
        nodes = [each.name for each in s.undrained_nodes or filter(None, [s.machine.node])]
        evidence = [each.words for node in nodes for each in drains.blockers(s.fleet, node)][:MOST_NAMED]
        errors = [each.reason for each in blocked.obstacles(s.fleet, s.machine)] or [s.view.last_error]
        evidence = evidence or list(filter(None, errors))
        if (end := drain_ends(s)) and not any("nodeDrainTimeout" in each for each in evidence):
            evidence.append(timeout_line(end))
        if evidence:
            message = f"Machine {name} waits for pods to leave Node {some(nodes)}"
            yield Waiting(**about(s), message=message, since=s.since, until=end, evidence=evidence)


def _of_paused_set(fleet: Fleet, machine_set: MachineSet) -> Iterator[Waiting]:
    view = machine_set.view
    if view.deleted or not is_paused_by_user(view) or not has_seen_machines(fleet, machine_set):
        return
    if (count := set_status(fleet, machine_set).replicas) != view.replicas:
        who = f"its Cluster {view.cluster_name}" if view.cluster_paused else "it"
        has = f"has {counted(count, 'Machine')} and should have {view.replicas}"
        message = f"MachineSet {view.name} {has}, but {who} is paused"
        yield Waiting(kind="MachineSet", name=view.name, message=message)


def _of_rollout(fleet: Fleet, machine_set: MachineSet) -> Iterator[Waiting]:
    state = machine_set.rollout_state
    drain = machine_set.view.rollout.drain
    if state not in ROLLOUT_WAITS and not (drain and drain.short_since):
        return
    r, until = RolloutScope.of(fleet, machine_set), None
    what = f"waits for {rollout_waits_for(r, machine_set)}"
    if state == "Waiting.Scheduled":
        is_early = r.settings.start is not None and r.settings.start > fleet.now
        until = r.settings.start if is_early else r.window[0] if r.window else None
    elif state in ("Waiting.Paused", "Waiting.Blocked"):
        what = "is paused" if state == "Waiting.Paused" else "is blocked"
    obstacles = [sentence(r.obstacle).rstrip(".")] if state == "Waiting.Blocked" and r.obstacle else []
    yield Waiting(
        kind="MachineSet",
        name=machine_set.name,
        message=f"The rollout of MachineSet {machine_set.name} {what}",
        since=None if fleet.is_dump else machine_set.rollout_since,
        until=until,
        evidence=[*obstacles, *filter(None, [lacking_pods(r)]), *still_due(r)],
        related=[each.name for each in r.due],
    )


def _of_check(fleet: Fleet, check: HealthCheck) -> Iterator[Waiting]:
    machines = [fleet.machines[id] for id in sorted(check.not_healthy)]
    unhealthy = [each.name for each in machines if check.targets[each.id] == "Unhealthy"]
    # These will be unhealthy once their timeout is up.
    ailing = [m.name for m in machines if m.node and health.assess_in(fleet, check.view, m).due]
    if check.view.paused:
        why, held = "It is paused", unhealthy
    elif why := health.restriction(check):
        held = ailing
    else:
        why, held = check.warnings.get("RemovalsLimited", ""), unhealthy
    if why and held:
        message = f"MachineHealthCheck {check.name} will not remediate {some(held)} for now"
        yield Waiting(
            kind="MachineHealthCheck", name=check.name, message=message, evidence=[why], related=held
        )
