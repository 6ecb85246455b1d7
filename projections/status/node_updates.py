"""Each Node's step in its pool's update, as the machine config operator's annotations tell it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from statecharts.model import names
from statecharts.model.views import NodeView
from statecharts.policies.node_update import is_updating
from statecharts.state.entities import Pool
from statecharts.state.fleet import Fleet
from statecharts.state.pool_counts import HEALTHY_STATUS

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
        said = node.annotations.get
        step = "Degraded" if marks.degraded else "Updated" if marks.updated else _step(node, pool)
        rows.append(
            NodeUpdate(
                name=name,
                pool=pool.name,
                step=step,
                since=_since(fleet, node, pool, step),
                current=said(names.CURRENT_CONFIG_ANNOTATION),
                desired=said(names.DESIRED_CONFIG_ANNOTATION),
                unavailable=", ".join(_troubles(node, step)) or None,
                reason=said(names.CONFIG_REASON_ANNOTATION) or None if marks.degraded else None,
            )
        )
    return rows


def pending_since(pool: Pool) -> datetime | None:
    return max(filter(None, (pool.view.updating_since, pool.target_since)), default=None)


def _step(node: NodeView, pool: Pool) -> Step:
    said = node.annotations.get
    if not said(names.CURRENT_CONFIG_ANNOTATION):
        return "Unknown"
    if not is_updating(node):
        return "Paused" if pool.view.paused else "Pending"
    request = said(names.DESIRED_DRAIN_ANNOTATION, "")
    if request != said(names.APPLIED_DRAIN_ANNOTATION, ""):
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
    for each in node.conditions:
        if each.status != HEALTHY_STATUS.get(each.type, each.status):
            found.append("not Ready" if each.type == "Ready" else f"{each.type}={each.status}")
    return found + ["not set up by the machine config daemon"] * (step == "Unknown")
