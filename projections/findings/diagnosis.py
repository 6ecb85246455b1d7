"""The answer of `machinelog diagnose`: one finding per cause. It depends on the log alone."""

from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from functools import cache, partial
from itertools import chain
from typing import get_args

from msgspec import Struct

from projections.findings import (
    access,
    autoscalers,
    availability,
    blocked,
    control_plane,
    csrs,
    deleting,
    drains,
    health,
    instances,
    joining,
    logged,
    misplaced,
    nodes,
    pools,
    provisioning,
    quorum,
    readiness,
    rollouts,
    shortage,
    sync,
    updates,
    waiting,
)
from projections.findings.finding import Code, Finding, Keyed, Waiting, completed
from projections.findings.merging import merged
from statecharts.model.faults import fault_in
from statecharts.model.pairing import effective_authority
from statecharts.model.views import UNAPPLIED, CsrView
from statecharts.policies.join_failures import Peers
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.pool_trust import can_trust_updates
from statecharts.policies.sync_scope import SyncScope
from statecharts.state.entities import Entity, HealthCheck, Machine, MachineSet
from statecharts.state.fleet import Fleet

CODES: tuple[str, ...] = get_args(Code)
FOLLOWED = ("ControlPlaneMachineSet", "MachineAutoscaler")  # many clusters and most dumps have none
CHECKED = {
    "Machine": "Machines",
    "MachineSet": "MachineSets",
    "Node": "Nodes",
    "CertificateSigningRequest": "CSRs",
    "MachineConfigPool": "MachineConfigPools",
    "Instance": "EC2 instances and DHCP options",
}


CAPI_CHECKED = {
    "CapiMachine": "Cluster API Machines",
    "CapiMachineSet": "Cluster API sets",
    "AWSMachine": "AWSMachines",
}
# The findings that a wait turns into, with the kind that waits.
OVERDUE = {
    "DeletionStuck": "Machine",
    "RolloutStalled": "MachineSet",
    "RemediationRestricted": "MachineHealthCheck",
    "NodeNotReady": "Node",
    "CSRPending": "Node",
}
Asking = Callable[[], dict[str, list[CsrView]]]  # the Nodes whose certificates have expired
NotReady = Callable[[MachineScope], Iterator[Keyed]]


class Diagnosis(Struct, rename="camel"):
    findings: list[Finding]
    not_checked: list[str]
    waiting: list[Waiting]
    other_problems: int = 0  # the findings that are not about the name that was asked for


def diagnosis(fleet: Fleet, name: str | None = None, now: datetime | None = None) -> Diagnosis:
    names, now = _names_under(fleet, name), now or fleet.now
    groups = _groups(fleet, now, names)
    told = [each for group in groups for each in group]
    waits = _waiting(fleet, names, now, told)
    return Diagnosis(_merged(fleet, groups), not_checked(fleet), waits, groups.count([]))


def findings(fleet: Fleet, name: str | None = None, now: datetime | None = None) -> list[Finding]:
    """Nodes have no timers to move a quiet log's time on, so a reader of a live log gives the present."""
    return _merged(fleet, _groups(fleet, now or fleet.now, _names_under(fleet, name)))


def _groups(fleet: Fleet, now: datetime, names: set[str] | None) -> list[list[Finding]]:
    """One for each cause. It is empty if the cause is about none of these names."""
    groups: dict[object, list[Finding]] = {}
    outdated = _outdated(fleet)
    for number, (key, finding) in enumerate(_each(fleet, now)):
        if finding.kind not in outdated:
            group = groups.setdefault(number if key is None else (finding.code, finding.kind, key), [])
            if _is_about(finding, names):
                group.append(finding)
    return list(groups.values())


def _merged(fleet: Fleet, groups: list[list[Finding]]) -> list[Finding]:
    return sorted(
        (completed(logged.quoted(fleet, merged(each))) for each in groups if each),
        key=lambda each: (each.severity, CODES.index(each.code), each.name),
    )


def _outdated(fleet: Fleet) -> set[str]:
    return {kind for kind, scopes in fleet.sources.items() if any(s.outdated for s in scopes.values())}


def _names_under(fleet: Fleet, name: str | None) -> set[str] | None:
    """A pool or a set stands for its Nodes and Machines too."""
    if name is None:
        return None
    nodes = set(fleet.pool_counts.members.get(name, ()))
    machines = [each for node in nodes for each in fleet.machines.find(("node", node))]
    machines += [
        m for each in fleet.sets.values() if each.name == name for m in fleet.machines.owned_by(each)
    ]
    return {name, *nodes, *(m.name for m in machines), *(m.node.name for m in machines if m.node)}


def _is_about(said: Finding | Waiting, names: set[str] | None) -> bool:
    return names is None or not names.isdisjoint((said.name, *said.related))


def _waiting(fleet: Fleet, names: set[str] | None, now: datetime, found: list[Finding]) -> list[Waiting]:
    told = {
        (OVERDUE[each.code], one)
        for each in found
        if each.code in OVERDUE
        for one in (each.name, *each.others, *each.related)
    }
    entities = sorted((each for each in fleet.entities() if not each.fault), key=lambda e: (e.name, e.id))
    sources = [waiting.of_entity(fleet, each, now) for each in entities]
    sources += [
        control_plane.waiting(fleet, now),
        autoscalers.waiting(fleet),
        availability.waiting(fleet, now),
    ]
    waits: list[Waiting] = []
    for source in (*sources, updates.waiting(fleet, now), waiting.of_nodes(fleet, now)):
        try:
            waits += source
        except Exception as error:
            message = f"What an object waits for cannot be told: {fault_in(error)}"
            waits.append(Waiting(kind="", name="(unknown)", message=message))
    outdated = _outdated(fleet)
    for each in waits:
        each.related = sorted(set(each.related))
    return [
        e for e in waits if _is_about(e, names) and e.kind not in outdated and (e.kind, e.name) not in told
    ]


def not_checked(fleet: Fleet) -> list[str]:
    if has_only_manifests(fleet):
        return ["anything in a cluster or in EC2 (the input holds only manifests)", *fleet.run.skipped]
    return [*_not_checked(fleet), *fleet.run.skipped]


def has_only_manifests(fleet: Fleet) -> bool:
    views = [each for kind in fleet.sources for each in fleet.objects(kind)] if fleet.is_dump else []
    return bool(views) and all(each.uid.startswith(UNAPPLIED) for each in views)


def has_anything_to_check(fleet: Fleet) -> bool:
    """A pool says little without its Nodes, and so do a health check and the CSRs that are settled."""
    return (
        bool(fleet.machines or fleet.sets or fleet.nodes)
        or all(map(fleet.sources.can_trust_absence, ("Machine", "Node")))
        or has_only_manifests(fleet)
    )


def known_names(fleet: Fleet) -> set[str]:
    return {
        *(each.name for each in fleet.entities()),
        *fleet.nodes,
        *fleet.instances,
        *(name for kind in FOLLOWED for name in fleet.configs.get(kind, ())),
        *(m.view.named_instance for m in fleet.machines.values()),
    } - {""}


def causes_of(fleet: Fleet, machine: Machine) -> list[str]:
    """Of that Machine's own findings."""
    found = _of_machine(MachineScope(fleet, machine), lambda: Peers(fleet), _not_ready(fleet), dict, {})
    return [finding.cause for _, finding in found]


def _not_ready(fleet: Fleet) -> NotReady:
    return partial(
        readiness.of_machine,
        shared=cache(lambda: readiness.outages(fleet)),
        lost_quorum=cache(lambda: quorum.loss_of_quorum(fleet)),
    )


def _each(fleet: Fleet, now: datetime) -> Iterator[Keyed]:
    peers, asking = cache(lambda: Peers(fleet)), cache(lambda: csrs.locked_out(fleet))
    not_ready = _not_ready(fleet)
    explained: dict[str, Finding] = {}  # by Machine: a finding that is why its CSRs wait
    for entity in sorted(fleet.entities(), key=lambda each: (each.name, each.id)):
        yield from _whatever_happens(
            blocked.KINDS[type(entity)],
            entity.name,
            _of(fleet, entity, now, peers, not_ready, asking, explained),
        )
    for kind, found in {
        "Namespace": misplaced.of_dump(fleet),
        "API": access.of_sources(fleet),
        "CertificateSigningRequest": _of_csrs(fleet, asking, explained),
        "ControlPlaneMachineSet": control_plane.of_fleet(fleet, now),
        "MachineAutoscaler": autoscalers.of_fleet(fleet),
        "Instance": instances.orphans(fleet),
        "MachineConfigPool": chain(
            pools.of_fleet(fleet), updates.of_fleet(fleet, now), availability.of_fleet(fleet, now)
        ),
        "Node": _of_nodes(fleet, now, asking, explained),
    }.items():
        yield from _whatever_happens(kind, "(unknown)", found)


def _whatever_happens(kind: str, name: str, found: Iterable[Keyed]) -> Iterator[Keyed]:
    try:
        yield from found
    except Exception as error:
        yield blocked.at_fault(kind, name, f"It cannot be diagnosed: {fault_in(error)}")


def _of(
    fleet: Fleet,
    entity: Entity,
    now: datetime,
    peers: Callable[[], Peers],
    not_ready: NotReady,
    asking: Asking,
    explained: dict[str, Finding],
) -> Iterator[Keyed]:
    if entity.fault:
        yield blocked.at_fault(blocked.KINDS[type(entity)], entity.name, entity.fault)
        return
    own = list(access.of_entity(fleet, entity))
    match entity:
        case Machine():
            own += _of_machine(MachineScope(fleet, entity), peers, not_ready, asking, explained)
            own += rollouts.unknown_keys(fleet, entity)
        case MachineSet():
            own += (*provisioning.of_set(fleet, entity), *joining.of_set(fleet, entity))
            own += (*sync.of_entity(SyncScope(fleet, entity)), *deleting.of_set(fleet, entity))
            own += shortage.of_set(fleet, entity, now)
            own += rollouts.of_set(fleet, entity, partial(causes_of, fleet))
        case HealthCheck(view=view) if view.set_aside:
            own.append(provisioning.invalid("MachineHealthCheck", view, view.set_aside))
        case HealthCheck():
            own += health.of_check(fleet, entity)
    yield from own
    if entity.id not in fleet.csrs:  # CSRPending has its reasons
        yield from blocked.explain(fleet, entity, [finding for _, finding in own])


def _of_machine(
    s: MachineScope,
    peers: Callable[[], Peers],
    not_ready: NotReady,
    asking: Asking,
    explained: dict[str, Finding],
) -> Iterator[Keyed]:
    machine = s.machine
    if stray := sync.stray(s):
        yield machine.view.owner, stray
        return
    unsynced = list(sync.of_entity(SyncScope(s.fleet, machine)))
    yield from unsynced
    if unsynced and not machine.phase:
        return
    own = list(nodes.conflicts(s))
    if not own and machine.state == "Provisioned.Stalled":
        own.append(joining.of_machine(s, peers()))
    is_reported = bool(own) and not s.node
    own += () if is_reported else nodes.of_machine(s)
    if own:
        explained[machine.id] = own[-1][1]
    if not is_reported and not (s.node and not s.node.is_ready and s.node.name in asking()):
        own += not_ready(s)
    yield from (*own, *instances.not_listed(s), *provisioning.of_machine(s), *deleting.of_machine(s))


def _of_nodes(fleet: Fleet, now: datetime, asking: Asking, explained: dict[str, Finding]) -> Iterator[Keyed]:
    yield from blocked.unreadable(fleet)
    named = {name for each in explained.values() for name in each.related}
    yield from readiness.without_machines(fleet, now, named | asking().keys())


def _of_csrs(fleet: Fleet, asking: Asking, explained: dict[str, Finding]) -> Iterator[Keyed]:
    yield from csrs.expired(fleet, asking())
    for machines, (key, finding) in csrs.pending(fleet, asking()):
        cause = next((explained[each.id] for each in machines if each.id in explained), None)
        if cause is None or finding.severity == "warning":
            yield key, finding
        elif finding.name not in cause.related and not any(" CSR " in line for line in cause.evidence):
            cause.evidence.append(f"{finding.evidence[0]}, and is pending")


def _not_checked(fleet: Fleet) -> Iterator[str]:
    unseen: dict[str, list[str]] = {}  # by reason
    objects = [each.view for each in fleet.machines.values()] + [each.view for each in fleet.sets.values()]
    needs_capi = any(effective_authority(each) in ("ClusterAPI", "Migrating") for each in objects)
    for kind, words in (CHECKED | CAPI_CHECKED if needs_capi else CHECKED).items():
        gaps = [each for each in fleet.sources.get(kind, {}).values() if each.state != "complete"]
        if gaps and len(gaps) < len(fleet.sources[kind]):  # some Machines name other credentials or regions
            yield from (f"{words} under {each.scope} ({each.reason})" for each in gaps)
        elif not fleet.sources.can_trust_absence(kind) and not any(each.lacking for each in gaps):
            if any(each.uid.startswith(UNAPPLIED) for each in fleet.objects(kind)):
                words = f"the cluster's other {words}"
            unseen.setdefault(gaps[0].reason if gaps else "not seen", []).append(words)
    yield from (f"{', '.join(kinds)} ({reason})" for reason, kinds in unseen.items())
    if any(each.view.rollout.is_auto for each in fleet.sets.values()):
        gaps = [each for each in fleet.sources.get("ScheduledEvent", {}).values() if each.reason]
        yield from (f"scheduled retirements of instances ({each.reason})" for each in gaps[:1])
    for pool in fleet.pools.values():
        if fleet.sources.can_trust_absence("Node") and not can_trust_updates(fleet, pool):
            yield f"the update counts of pool {pool.name} (its MachineOSConfig and builds were not seen)"
    for node in fleet.nodes.values():
        if node.set_aside:
            yield f"Node {node.name} ({node.set_aside})"
    yield from drains.not_checked(fleet)
    for kind in FOLLOWED:
        for gap in fleet.sources.get(kind, {}).values():
            if gap.reason and not gap.lacking and not gap.reason.endswith("in the dump"):
                yield f"{kind}s ({gap.reason})"
        yield from (f"{kind} {e.name} ({e.set_aside})" for e in fleet.objects(kind) if e.set_aside)
    for first, last in fleet.gaps:
        yield f"what records {first} to {last} said (NATS has lost them)"
