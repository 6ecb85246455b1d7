"""The answer of `machinelog diagnose`: one finding per cause. It depends on the log alone."""

from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import get_args

from msgspec import Struct

from projections.findings import (
    access,
    blocked,
    csrs,
    deleting,
    drains,
    instances,
    joining,
    nodes,
    pools,
    provisioning,
    rollouts,
    sync,
)
from projections.findings.finding import Code, Finding, Keyed, completed
from statecharts.model.faults import fault_in
from statecharts.model.pairing import effective_authority
from statecharts.policies.join_failures import Peers
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.pool_trust import can_trust_updates
from statecharts.policies.sync_scope import SyncScope
from statecharts.state.entities import Entity, HealthCheck, Machine, MachineSet
from statecharts.state.fleet import Fleet

CODES: tuple[str, ...] = get_args(Code)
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


class Diagnosis(Struct, rename="camel"):
    findings: list[Finding]
    not_checked: list[str]


def diagnosis(fleet: Fleet, name: str | None = None) -> Diagnosis:
    return Diagnosis(findings(fleet, name), not_checked(fleet))


def findings(fleet: Fleet, name: str | None = None) -> list[Finding]:
    first: dict[object, Finding] = {}
    outdated = {kind for kind, scopes in fleet.sources.items() if any(s.outdated for s in scopes.values())}
    for key, finding in _each(fleet):
        if finding.kind in outdated:
            continue
        if name is None or name == finding.name or name in finding.related:
            shown = first.setdefault(
                id(finding) if key is None else (finding.code, finding.kind, key), finding
            )
            if shown is not finding:
                shown.others.append(finding.name)
    return sorted(
        map(completed, first.values()), key=lambda each: (each.severity, CODES.index(each.code), each.name)
    )


def not_checked(fleet: Fleet) -> list[str]:
    return list(_not_checked(fleet))


def known_names(fleet: Fleet) -> set[str]:
    return {
        *(each.name for each in fleet.entities()),
        *fleet.nodes,
        *fleet.instances,
        *(m.view.named_instance for m in fleet.machines.values()),
    } - {""}


def _each(fleet: Fleet) -> Iterator[Keyed]:
    peers = cache(lambda: Peers(fleet))
    explained: dict[str, Finding] = {}  # by Machine: a finding that is why its CSRs wait
    for entity in sorted(fleet.entities(), key=lambda each: (each.name, each.id)):
        yield from _whatever_happens(
            blocked.KINDS[type(entity)], entity.name, _of(fleet, entity, peers, explained)
        )
    for kind, found in {
        "API": access.of_sources(fleet),
        "CertificateSigningRequest": _of_csrs(fleet, explained),
        "Instance": instances.orphans(fleet),
        "MachineConfigPool": pools.of_fleet(fleet),
        "Node": blocked.unreadable(fleet),
    }.items():
        yield from _whatever_happens(kind, "(unknown)", found)


def _whatever_happens(kind: str, name: str, found: Iterable[Keyed]) -> Iterator[Keyed]:
    try:
        yield from found
    except Exception as error:
        yield blocked.at_fault(kind, name, f"It cannot be diagnosed: {fault_in(error)}")


def _of(
    fleet: Fleet, entity: Entity, peers: Callable[[], Peers], explained: dict[str, Finding]
) -> Iterator[Keyed]:
    if entity.fault:
        yield blocked.at_fault(blocked.KINDS[type(entity)], entity.name, entity.fault)
        return
    own = list(access.of_entity(fleet, entity))
    match entity:
        case Machine():
            own += _of_machine(MachineScope(fleet, entity), peers, explained)
        case MachineSet():
            own += (*provisioning.of_set(fleet, entity), *joining.of_set(fleet, entity))
            own += (*sync.of_entity(SyncScope(fleet, entity)), *deleting.of_set(fleet, entity))
            own += rollouts.of_set(
                fleet, entity, lambda m: [f.cause for _, f in _of_machine(MachineScope(fleet, m), peers, {})]
            )
        case HealthCheck(view=view) if view.set_aside:
            own.append(provisioning.invalid("MachineHealthCheck", view, view.set_aside))
    yield from own
    if entity.id not in fleet.csrs:  # CSRPending has its reasons
        yield from blocked.explain(fleet, entity, [finding for _, finding in own])


def _of_machine(
    s: MachineScope, peers: Callable[[], Peers], explained: dict[str, Finding]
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
    if s.node or not own:
        own += nodes.of_machine(s)
    if own and own[-1][1].code != "NodeNotReady":
        explained[machine.id] = own[-1][1]
    yield from (*own, *instances.not_listed(s), *provisioning.of_machine(s), *deleting.of_machine(s))


def _of_csrs(fleet: Fleet, explained: dict[str, Finding]) -> Iterator[Keyed]:
    for machines, (key, finding) in csrs.pending(fleet):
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
    for first, last in fleet.gaps:
        yield f"what records {first} to {last} said (NATS has lost them)"
