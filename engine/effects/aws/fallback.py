"""When a launch gives way to another instance type. Only ask once EC2 has certainly launched nothing."""

from engine import clock
from engine.clients.aws import NO_ROOM_FOR_ANY_TYPE, AwsError
from engine.effects.context import Context
from statecharts.model.aws import LaunchPlan
from statecharts.model.records import TypeRefused
from statecharts.model.views import MachineView
from statecharts.policies.fallback import open_types, permitted_types

NOT_OFFERED = "Unsupported"  # in that zone


def after_refusal(context: Context, entity: str, view: MachineView, plan: LaunchPlan, error: AwsError) -> str:
    """Why to make a new plan, or nothing. Whatever is wrong with a fallback type, it fails no Machine."""
    types = permitted_types(context.cluster.fleet, view)
    if not types or error.code in NO_ROOM_FOR_ANY_TYPE:
        return ""
    type = plan.instance_type or types[0]
    is_fallback = type != types[0]
    if not (is_fallback or error.lacks_capacity or error.code == NOT_OFFERED):
        return ""
    context.report(TypeRefused(entity=entity, instance_type=type))
    others = set(open_types(context.cluster.fleet, view, clock.now())) - {type}
    return f"EC2 refuses {type} ({error.code}), so another type is tried" if others or is_fallback else ""


def before_sending(context: Context, view: MachineView, plan: LaunchPlan) -> str:
    """Why to make a new plan, or nothing. Another Machine of the set may have been refused meanwhile."""
    fleet = context.cluster.fleet
    types = open_types(fleet, view, clock.now())
    if not types or (type := plan.instance_type or permitted_types(fleet, view)[0]) in types:
        return ""
    return f"EC2 has lately refused {type}, so another type is tried"
