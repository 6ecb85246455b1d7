"""Which objects this run publishes to for an entity, and from which projection."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from engine.clients.kube import Raw
from engine.publishing import machine_api, pools
from engine.sources.kinds import HEALTH_CHECKS, MACHINES, POOLS, SETS, Kind
from projections.check_status import check_status
from projections.machine_status import machine_status
from projections.pool_status import counts_to_publish
from projections.set_status import set_status
from statecharts.authority import may_act_on
from statecharts.entities import Entity, HealthCheck, Machine, MachineSet, Pool
from statecharts.fleet import Fleet
from statecharts.situation import Situation
from statecharts.views import ObjectView


@dataclass(frozen=True)
class Writer:
    kind: Kind
    status_changes: Callable[[Raw, Any, str], Raw]
    changes: Callable[[Raw, Any], Raw] = lambda raw, status: {}
    gathers: float = 0.05  # seconds; rounds come in bursts, and one write can serve them all
    gives_way: bool = False  # for fields that another controller writes too


MACHINE_WRITER = Writer(MACHINES, machine_api.machine_status_changes, machine_api.machine_changes)
SET_WRITER = Writer(SETS, machine_api.set_status_changes, machine_api.set_changes)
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
        case Machine() if fleet.manages("machines") and (s := Situation(fleet, entity)).is_ours:
            yield Wish(MACHINE_WRITER, entity.view, machine_status(s))
        case MachineSet() if fleet.manages("machines") and fleet.knows("Machine"):
            if may_act_on(entity.view) and not entity.view.deleted:
                yield Wish(SET_WRITER, entity.view, set_status(fleet, entity))
