"""Why a Machine is due for replacement."""

import hashlib
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from statecharts.model.configs import MachineConfigurationView
from statecharts.model.ec2 import InstanceView
from statecharts.model.views import MachineView, SetView
from statecharts.policies.boot_images import operator_manages_image
from statecharts.policies.drift import Difference, drift
from statecharts.state.fleet import Fleet

SPREAD = 0.1  # the share of the maximum age by which a Machine may fall due early


class Reason(NamedTuple):
    code: Literal["Drifted", "Expired", "ScheduledEvent", "Requested"]
    field: str = ""  # of the template, or the event's code
    old: str = ""
    new: str = ""
    time: datetime | None = None  # of the expiry or the event


def expires_at(view: MachineView, of: SetView) -> datetime | None:
    """Each Machine has its own share of the spread, so that those of one day do not all go together."""
    if not of.rollout.max_age:
        return None
    share = hashlib.sha256(view.name.encode()).digest()[0] / 255
    return view.created + timedelta(seconds=round(of.rollout.max_age * (1 - SPREAD * share)))


def reasons(fleet: Fleet, view: MachineView, of: SetView, instance: InstanceView | None) -> list[Reason]:
    differences = drift(view, of, instance)
    is_only_the_image = differences and all(map(_comes_with_a_boot_image, differences))
    if is_only_the_image and operator_manages_image(of, fleet.configs.one(MachineConfigurationView)):
        differences = []  # its Node got the new operating system in place
    found = [Reason("Drifted", *difference) for difference in differences]
    if (expiry := expires_at(view, of)) and expiry <= fleet.now:
        found.append(Reason("Expired", time=expiry))
    for events in fleet.scheduled_events.values():
        if event := events.get(instance.id if instance else view.named_instance):
            found.append(Reason("ScheduledEvent", event.code, time=event.not_before))
    return found


def _comes_with_a_boot_image(difference: Difference) -> bool:
    """The operator of some releases also moves the set to a user data Secret of its own."""
    field, old, new = difference
    return field == "ami" or (field == "userDataSecret" and new == f"{old}-managed")


def reasons_to_replace(found: list[Reason], view: MachineView, of: SetView) -> list[Reason]:
    """Those of `found` that the set has asked us to act on. One rollout covers only what was there."""
    settings, start = of.rollout, of.rollout.start
    if settings.is_aborted:
        return []
    if start is None or view.created >= start:
        return found if settings.is_auto else []
    if not settings.is_auto:
        found = [why for why in found if why.code != "Expired" or (why.time and why.time <= start)]
    return found or ([Reason("Requested")] if settings.replaces_all else [])
