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

PASSING = (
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
        case Machine() | MachineSet() if entity.objects and (
            fleet.manages("machines") or fleet.manages("sync")
        ):
            yield from _of_objects(fleet, entity)


def _of_objects(fleet: Fleet, entity: Machine | MachineSet) -> Iterator[StatusTarget]:
    """The authoritative object gets its status from the duty `machines`, and its mirror from `sync`."""
    t, runs = SyncScope(fleet, entity), fleet.manages("machines")
    status: object
    if isinstance(entity, Machine):
        s = MachineScope(fleet, entity)
        is_ours, status = s.is_ours, machine_status(s)
        is_passing = entity.state in PASSING
    else:
        is_counted = members_are_synced(fleet, entity.view) and not entity.view.deleted
        is_ours, status = may_act_on(entity.view), set_status(fleet, entity) if is_counted else None
        is_passing = status is not None and entity.authority == t.view.api and bool(t.view.authority)
    for obj in (t.mapi, t.capi):
        if obj is None or obj.set_aside or obj.other_cloud or not t.authority:
            continue
        is_mirror = obj is not t.view
        is_due = fleet.manages("sync") and t.authority == t.view.api if is_mirror else runs and is_ours
        desired_status = DesiredStatus(obj, status if is_due else None, is_mirror)
        if obj.api == "MachineAPI":
            desired_status = replace(desired_status, authority_status=authority_status(t, obj))
        else:
            desired_status = replace(desired_status, paused=obj.paused if runs else None)
        family = FAMILIES[t.kind]
        kind = family.mapi if obj.api == "MachineAPI" else family.capi
        yield StatusTarget(kind, entity.objects[obj.api], desired_status, is_passing)
        if (infra := obj.infra) and not infra.is_template and not infra.set_aside:
            yield StatusTarget(
                AWS_MACHINES,
                infra,
                replace(desired_status, paused=obj.paused or infra.paused if runs else None),
            )
