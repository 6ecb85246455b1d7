"""Which objects this run publishes to for an entity, and from which projection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from engine.apis.desired_status import Saying
from engine.apis.kind import Kind
from engine.apis.kinds import AWS_MACHINES, FAMILIES, HEALTH_CHECKS, POOLS
from projections.status.check_status import check_status
from projections.status.machine_status import machine_status
from projections.status.pool_status import counts_to_publish
from projections.status.set_status import set_status
from projections.status.sync_status import standing
from statecharts.model.pairing import may_act_on
from statecharts.model.views import ObjectView
from statecharts.policies.machine_scope import Situation
from statecharts.policies.scaling import sees_members
from statecharts.policies.sync_scope import Twins
from statecharts.state.entities import Entity, HealthCheck, Machine, MachineSet, Pool
from statecharts.state.fleet import Fleet


@dataclass(frozen=True)
class Wish:
    kind: Kind
    view: ObjectView  # what the projection was computed from
    status: object


def wishes(fleet: Fleet, entity: Entity) -> Iterator[Wish]:
    match entity:
        case Pool() if fleet.manages("pools") and (counts := counts_to_publish(fleet, entity)):
            yield Wish(POOLS, entity.view, counts)
        case HealthCheck(view=view) if fleet.manages("health") and fleet.sources.can_trust_absence("Machine"):
            if not view.set_aside and not view.paused:
                yield Wish(HEALTH_CHECKS, view, check_status(entity))
        case Machine() | MachineSet() if entity.faces and (
            fleet.manages("machines") or fleet.manages("sync")
        ):
            yield from _of_faces(fleet, entity)


def _of_faces(fleet: Fleet, entity: Machine | MachineSet) -> Iterator[Wish]:
    """The face that counts gets its status from the duty `machines`, and its mirror from `sync`."""
    t, runs = Twins(fleet, entity), fleet.manages("machines")
    status: object
    if isinstance(entity, Machine):
        s = Situation(fleet, entity)
        is_ours, status = s.is_ours, machine_status(s)
    else:
        is_counted = sees_members(fleet, entity.view) and not entity.view.deleted
        is_ours, status = may_act_on(entity.view), set_status(fleet, entity) if is_counted else None
    for face in (t.mapi, t.capi):
        if face is None or face.set_aside or face.other_cloud or not t.ruler:
            continue
        is_mirror = face is not t.view
        is_due = fleet.manages("sync") and t.ruler == t.view.api if is_mirror else runs and is_ours
        saying = Saying(face, status if is_due else None, is_mirror)
        if face.api == "MachineAPI":
            saying = replace(saying, standing=standing(t, face))
        else:
            saying = replace(saying, paused=face.paused if runs else None)
        family = FAMILIES[t.kind]
        yield Wish(family.mapi if face.api == "MachineAPI" else family.capi, entity.faces[face.api], saying)
        if (infra := face.infra) and not infra.is_template and not infra.set_aside:
            yield Wish(
                AWS_MACHINES, infra, replace(saying, paused=face.paused or infra.paused if runs else None)
            )
