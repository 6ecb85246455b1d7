"""Which objects this run publishes to for an entity, and from which projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.apis.desired_status import DesiredStatus
from engine.apis.kind import Kind
from engine.apis.kinds import AWS_MACHINES, FAMILIES, HEALTH_CHECKS, POOLS
from projections.status.check_status import check_status
from projections.status.machine_status import machine_status
from projections.status.pool_status import counts_to_publish
from projections.status.set_status import set_status
from projections.status.sync_status import authority_status
from statecharts.model.pairing import may_act_on
from statecharts.model.views import ObjectView
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.scaling import members_are_synced
from statecharts.policies.sync_scope import SyncScope
from statecharts.state.entities import Entity, HealthCheck, Machine, MachineSet, Pool
from statecharts.state.fleet import Fleet

PASSING_STATES = (
    "Provisioning.Starting",
    "Deleting.Draining",
    "Deleting.Terminating",
    "Deleting.RemovingNode",
    "Deleting.Releasing",
)


@dataclass(frozen=True)
class StatusTarget:
    kind: Kind
    view: ObjectView  # what the projection was computed from
    status: object
    is_passing: bool = False  # it is likely to change again in a moment


def targets_of(fleet: Fleet, entity: Entity) -> Iterator[StatusTarget]:
    match entity:
        case Pool() if fleet.manages("pools") and (counts := counts_to_publish(fleet, entity)):
            yield StatusTarget(POOLS, entity.view, counts)
        case HealthCheck(view=view) if fleet.manages("health") and fleet.sources.can_trust_absence("Machine"):
            if not view.set_aside and not view.paused:
                yield StatusTarget(HEALTH_CHECKS, view, check_status(entity))
        case Machine() | MachineSet() if entity.objects and any(map(fleet.manages, ("machines", "sync"))):
            yield from _targets_under_both_apis(fleet, entity)


def _targets_under_both_apis(fleet: Fleet, entity: Machine | MachineSet) -> Iterator[StatusTarget]:
    """The authoritative object gets its status from the duty `machines`, and its mirror from `sync`."""
    sync = SyncScope(fleet, entity)
    family = FAMILIES[sync.kind]
    manages_machines = fleet.manages("machines")
    status: object
    if isinstance(entity, Machine):
        scope = MachineScope(fleet, entity)
        is_ours, status = scope.is_ours, machine_status(scope)
        is_passing = entity.state in PASSING_STATES
    else:
        is_counted = members_are_synced(fleet, entity.view) and not entity.view.deleted
        is_ours, status = may_act_on(entity.view), set_status(fleet, entity) if is_counted else None
        is_passing = status is not None and entity.authority == sync.view.api and bool(sync.view.authority)
    for obj in (sync.mapi, sync.capi):
        if obj is None or obj.set_aside or obj.other_cloud or not sync.authority:
            continue
        is_mirror = obj is not sync.view
        if is_mirror:
            is_due = fleet.manages("sync") and sync.authority == sync.view.api
        else:
            is_due = manages_machines and is_ours
        desired = DesiredStatus(obj, status if is_due else None, is_mirror)
        if obj.api == "MachineAPI":
            kind, desired = family.mapi, replace(desired, authority_status=authority_status(sync, obj))
        else:
            kind, desired = family.capi, replace(desired, paused=obj.paused if manages_machines else None)
        yield StatusTarget(kind, entity.objects[obj.api], desired, is_passing)
        if (infra := obj.infra) and not infra.is_template and not infra.set_aside:
            paused = (obj.paused or infra.paused) if manages_machines else None
            yield StatusTarget(AWS_MACHINES, infra, replace(desired, paused=paused))
