"""The Machines that machinelog has lately removed of its own accord."""

from datetime import datetime, timedelta

from statecharts.model.effects import Removal
from statecharts.model.names import TERMINATING_CONDITION
from statecharts.model.views import Ref
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet


def note_removal(fleet: Fleet, effect: Removal) -> None:
    """A Machine counts from when its removal is first asked for, whatever comes of that."""
    fleet.removals = {victim.uid: fleet.now for victim in chosen(fleet, effect)} | recent_removals(fleet)


def chosen(fleet: Fleet, effect: Removal) -> list[Ref]:
    """The victims whose loss is our choice. One that AWS takes back goes whatever we do."""
    return [
        victim
        for victim in effect.victims
        if not all(_is_reclaimed(fleet, machine) for machine in fleet.machines.find(("uid", victim.uid)))
    ]


def _is_reclaimed(fleet: Fleet, machine: Machine) -> bool:
    instance = fleet.instances.get(machine.instance_id)
    if instance is None or not instance.spot:
        return False
    nodes = fleet.nodes.find(("instance", instance.id))
    is_warned = any(node.condition(TERMINATING_CONDITION).status == "True" for node in nodes)
    return is_warned or instance.reason.startswith("Server.SpotInstance")


def recent_removals(fleet: Fleet) -> dict[str, datetime]:
    since = fleet.now - timedelta(seconds=fleet.run.settings.removal_period)
    return {uid: time for uid, time in fleet.removals.items() if time > since}
