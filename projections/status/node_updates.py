"""Each Node's step in its pool's update, as the machine config operator's annotations tell it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from statecharts.model import names
from statecharts.model.views import NodeView
from statecharts.policies.node_update import is_set_up, is_updating
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.pool_counts import HEALTHY_STATUS, Marks

Step = Literal[
    "Updated", "Pending", "Paused", "Draining", "Updating", "Rebooting", "Uncordoning", "Degraded", "Unknown"
]
UNDER_WAY: tuple[Step, ...] = ("Draining", "Updating", "Rebooting", "Uncordoning")


class NodeUpdate(Struct, frozen=True, rename="camel"):
    name: str
    pool: str
    step: Step
    since: datetime | None
    current: str | None
    desired: str | None
    unavailable: str | None  # why, apart from the update itself
    reason: str | None  # of a degraded Node


def node_updates(fleet: Fleet, pool: Pool) -> list[NodeUpdate]:
    rows = []
    for name, marks in sorted(fleet.pool_counts.members[pool.name].items()):
        node = fleet.nodes[name]
        step = _step(node, marks, pool)
        reason = node.annotations.get(names.CONFIG_REASON_ANNOTATION) if marks.degraded else None
        row = NodeUpdate(
            name=name,
            pool=pool.name,
            step=step,
            since=_since(fleet, node, pool, step),
            current=node.annotations.get(names.CURRENT_CONFIG_ANNOTATION),
            desired=node.annotations.get(names.DESIRED_CONFIG_ANNOTATION),
            unavailable=", ".join(_troubles(node, step)) or None,
            reason=reason or None,
        )
        rows.append(row)
    return rows


def pending_since(pool: Pool) -> datetime | None:
    return max(filter(None, (pool.view.updating_since, pool.target_since)), default=None)


def _step(node: NodeView, marks: Marks, pool: Pool) -> Step:
    if marks.degraded or marks.updated:
        return "Degraded" if marks.degraded else "Updated"
    if not is_set_up(node):
        return "Unknown"
    if not is_updating(node):
        return "Paused" if pool.view.paused else "Pending"
    request = node.annotations.get(names.DESIRED_DRAIN_ANNOTATION, "")
    if request != node.annotations.get(names.APPLIED_DRAIN_ANNOTATION, ""):
        return "Draining" if request.startswith("drain") else "Uncordoning"
    return "Updating" if node.is_ready else "Rebooting"


def _since(fleet: Fleet, node: NodeView, pool: Pool, step: Step) -> datetime | None:
    """As the log saw it, or else as the objects date it. A step that neither dates has no time."""
    seen = fleet.node_changes.get(node.name)
    match step:
        case "Pending":
            return (since := pending_since(pool)) and max(since, node.created)
        case "Paused":
            return pool.target_since
        case "Unknown":
            return node.created
        case "Draining":
            return node.cordoned_since if seen is None else seen
        case "Rebooting":
            return node.condition("Ready").since
    return seen


def _troubles(node: NodeView, step: Step) -> list[str]:
    found = ["cordoned"] if node.cordoned and step not in (*UNDER_WAY, "Degraded") else []
    for condition in node.conditions:
        if condition.status != HEALTHY_STATUS.get(condition.type, condition.status):
            found.append("not Ready" if condition.type == "Ready" else f"{condition.type}={condition.status}")
    if step == "Unknown":
        found.append("not set up by the machine config daemon")
    return found
