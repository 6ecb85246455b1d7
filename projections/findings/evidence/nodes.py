"""What a Node's own status says."""

from projections.wording import moment
from statecharts.model.views import NodeView
from statecharts.state.fleet import Fleet


def is_not_ready(node: NodeView) -> bool:
    """A Node without the condition says nothing."""
    return node.condition("Ready").status in ("False", "Unknown")


def is_being_deleted(fleet: Fleet, node: NodeView) -> bool:
    return any(machine.view.deleted for machine in fleet.machines.find(("node", node.name)))


def ready_line(node: NodeView) -> str:
    ready = node.condition("Ready")
    since = f" since {moment(ready.since)}" if ready.since else ""
    return f"Ready={ready.status}{since}" + (f', "{ready.message}"' if ready.message else "")
