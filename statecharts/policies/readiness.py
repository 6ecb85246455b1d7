"""When a set's Machine counts as ready, and as available."""

from datetime import datetime, timedelta

from statecharts.entities import Machine, MachineSet
from statecharts.fleet import Fleet
from statecharts.policies.linking import linked_node


def available_from(fleet: Fleet, machine_set: MachineSet, machine: Machine) -> datetime | None:
    """None unless its Node is Ready. Taints and cordons play no part, as under the stock controller."""
    node = linked_node(fleet, machine)
    if node is None or not node.is_ready:
        return None
    if not machine_set.view.min_ready_seconds:
        return fleet.now
    since = node.condition("Ready").since or node.created
    return since + timedelta(seconds=machine_set.view.min_ready_seconds)
