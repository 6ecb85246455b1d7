"""What machinelog would have done under a duty that is off, and nobody else has done either."""

from collections.abc import Iterator
from datetime import datetime
from operator import attrgetter

from msgspec import Struct

from projections.requests import request
from statecharts.reconcile.round import OTHERS_TURN
from statecharts.state.entities import Entity
from statecharts.state.fleet import Fleet


class WithheldRequest(Struct, frozen=True):
    name: str
    duty: str
    effect: str
    action: str
    since: datetime


def withheld_requests(fleet: Fleet) -> list[WithheldRequest]:
    found = [withheld for entity in fleet.entities() for withheld in withheld_for(fleet, entity)]
    return sorted(found, key=attrgetter("since", "name", "action"))


def withheld_for(fleet: Fleet, entity: Entity) -> Iterator[WithheldRequest]:
    for pending in entity.requests.values():
        effect = pending.effect
        is_observable = not effect.repeats_after and not fleet.is_dump
        if pending.withheld and is_observable and fleet.now >= pending.time + OTHERS_TURN:
            action = request(effect)
            yield WithheldRequest(entity.name, effect.duty, effect.stored_name(), action, pending.time)
