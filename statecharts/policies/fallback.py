"""Which instance type to launch, where a set permits others for when EC2 has no capacity."""

from datetime import datetime, timedelta

from statecharts.model.aws import LaunchError, LaunchPlan
from statecharts.model.records import EPOCH
from statecharts.model.views import MachineView
from statecharts.policies.defaults import instance_type
from statecharts.state.fleet import Fleet

PASSED_OVER_FOR = timedelta(minutes=3)
NOT_OFFERED = "Unsupported"  # in that zone


def permitted_types(fleet: Fleet, view: MachineView) -> list[str]:
    """Its own first. Empty if there is no choice, as on a host or a reservation, which is for one type."""
    spec, machine_set = view.aws, fleet.set_of(view)
    if spec is None or machine_set is None or not (others := machine_set.view.rollout.fallback_types):
        return []
    is_bound = spec.allocates_host or spec.host_id or spec.capacity_reservation
    return [] if is_bound else list(dict.fromkeys([instance_type(fleet, spec), *others]))


def open_types(fleet: Fleet, view: MachineView, now: datetime) -> list[str]:
    """Those of them that have not lately been refused to a Machine of its set."""
    types, machine_set = permitted_types(fleet, view), fleet.set_of(view)
    refused = machine_set.no_capacity if machine_set else {}
    return [type for type in types if now >= refused.get(type, EPOCH) + PASSED_OVER_FOR]


def fallback_type(fleet: Fleet, view: MachineView) -> str:
    """Empty for its own type, to which it returns when all are refused."""
    types = open_types(fleet, view, fleet.now)
    return types[0] if types and types[0] != permitted_types(fleet, view)[0] else ""


def type_to_pass_over(fleet: Fleet, view: MachineView, plan: LaunchPlan, refusal: LaunchError) -> str:
    """The plan's type, if the refusal counts against it. Any refusal of a fallback type does."""
    types = permitted_types(fleet, view)
    if not types or refusal.lacks_room_for == "AnyType":
        return ""
    type = plan.instance_type or types[0]
    return type if type != types[0] or refusal.lacks_room_for or refusal.code == NOT_OFFERED else ""


def has_another_type(fleet: Fleet, view: MachineView, refused: str) -> bool:
    """After a fallback type there is always its own, so a fallback type fails no Machine."""
    is_fallback = refused != permitted_types(fleet, view)[0]
    return is_fallback or any(type != refused for type in open_types(fleet, view, fleet.now))


def objection_to(plan: LaunchPlan, view: MachineView, fleet: Fleet, now: datetime) -> str:
    """Why to make a new plan, or nothing. Another Machine of the set may have been refused meanwhile."""
    types = open_types(fleet, view, now)
    if not types or (type := plan.instance_type or permitted_types(fleet, view)[0]) in types:
        return ""
    return f"EC2 has lately refused {type}, so another type is tried"
