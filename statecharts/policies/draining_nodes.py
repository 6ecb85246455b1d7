"""Which Nodes are being drained or are due to be, for a deletion or for an update."""

from statecharts.model import names
from statecharts.model.views import NodeView
from statecharts.policies.node_drain import skips_drain
from statecharts.state.entities import Machine
from statecharts.state.fleet import Fleet


def draining(fleet: Fleet) -> dict[str, Machine | None]:
    """By the Node's name, with the Machine if its deletion is the reason."""
    return dict.fromkeys(name for name, node in fleet.nodes.items() if _drains_for_update(node)) | _nodes_of(
        fleet, "Deleting.Draining"
    )


def due(fleet: Fleet) -> dict[str, Machine | None]:
    """Includes those that are draining."""
    outdated = [
        name
        for pool, members in fleet.pool_counts.members.items()
        for name in members
        if fleet.pool_counts.rules[pool].target not in ("", _config_of(fleet.nodes[name]))
        and _config_of(fleet.nodes[name])
    ]
    return dict.fromkeys(outdated) | draining(fleet) | _nodes_of(fleet, "Deleting.PreDrainHooks")


def _config_of(node: NodeView) -> str:
    return node.annotations.get(names.CURRENT_CONFIG_ANNOTATION, "")


def _nodes_of(fleet: Fleet, state: str) -> dict[str, Machine | None]:
    return {
        node.name: each
        for each in fleet.machines.values()
        if each.state == state and (node := each.node or each.view.node) and not skips_drain(each.view)
    }


def _drains_for_update(node: NodeView) -> bool:
    said = node.annotations.get
    if asked := said(names.DESIRED_DRAIN_ANNOTATION):
        return asked.startswith("drain-") and asked != said(names.APPLIED_DRAIN_ANNOTATION)
    # Before OpenShift 4.11 each Node's daemon drained it, and no annotation said so.
    return node.cordoned and _config_of(node) != said(names.DESIRED_CONFIG_ANNOTATION, "")
