"""Which objects this run publishes to for an entity, and from which projection."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from engine.clients.kube import Raw
from engine.publishing import cluster_api, machine_api, pools
from engine.publishing.saying import Saying
from engine.sources.kinds import (
    AWS_MACHINES,
    CAPI_MACHINES,
    CAPI_SETS,
    HEALTH_CHECKS,
    MACHINES,
    POOLS,
    SETS,
    Kind,
)
from projections.check_status import check_status
from projections.machine_status import machine_status
from projections.pool_status import counts_to_publish
from projections.set_status import set_status
from projections.sync_status import standing
from statecharts.entities import Entity, HealthCheck, Machine, MachineSet, Pool
from statecharts.fleet import Fleet
from statecharts.pairing import may_act_on
from statecharts.policies.scaling import sees_members
from statecharts.situation import Situation
from statecharts.twins import Twins
from statecharts.views import ObjectView


@dataclass(frozen=True)
class Writer:
    kind: Kind
    status_changes: Callable[[Raw, Any, str], Raw]
    changes: Callable[[Raw, Any], Raw] = lambda raw, status: {}
    gathers: float = 0.05  # seconds; rounds come in bursts, and one write can serve them all
    gives_way: bool = False  # for fields that another controller writes too


FACE_WRITERS = {
    ("Machine", "MachineAPI"): Writer(
        MACHINES, machine_api.machine_status_changes, machine_api.machine_changes
    ),
    ("Machine", "ClusterAPI"): Writer(
        CAPI_MACHINES, cluster_api.machine_status_changes, cluster_api.machine_changes
    ),
    ("MachineSet", "MachineAPI"): Writer(SETS, machine_api.set_status_changes, machine_api.set_changes),
    ("MachineSet", "ClusterAPI"): Writer(CAPI_SETS, cluster_api.set_status_changes, machine_api.set_changes),
}
INFRA_WRITER = Writer(AWS_MACHINES, cluster_api.aws_machine_status_changes, cluster_api.aws_machine_changes)
CHECK_WRITER = Writer(HEALTH_CHECKS, machine_api.check_status_changes)
POOL_WRITER = Writer(POOLS, pools.count_changes, gathers=0, gives_way=True)


@dataclass(frozen=True)
class Wish:
    writer: Writer
    view: ObjectView  # what the projection was computed from
    status: object


def wishes(fleet: Fleet, entity: Entity) -> Iterator[Wish]:
    match entity:
        case Pool() if fleet.manages("pools") and (counts := counts_to_publish(fleet, entity)):
            yield Wish(POOL_WRITER, entity.view, counts)
        case HealthCheck(view=view) if fleet.manages("health") and fleet.knows("Machine"):
            if not view.set_aside and not view.paused:
                yield Wish(CHECK_WRITER, view, check_status(entity))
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
        yield Wish(FACE_WRITERS[t.kind, face.api], entity.faces[face.api], saying)
        if (infra := face.infra) and not infra.is_template and not infra.set_aside:
            yield Wish(
                INFRA_WRITER, infra, replace(saying, paused=face.paused or infra.paused if runs else None)
            )
