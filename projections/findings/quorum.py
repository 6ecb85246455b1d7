"""Whether so much of the control plane is down that no etcd member can be replaced."""

from statecharts.state.fleet import Fleet

RECOVER = [
    "Do not delete a control-plane Machine or replace an etcd member: that needs quorum.",
    "Bring those hosts back first. If the API server still answers, etcd has quorum and needs no restore.",
    (
        'Only if they cannot come back, follow "Disaster recovery" in OpenShift\'s "Backup and restore". '
        "With a restore, all changes since the backup are lost."
    ),
]


def loss_of_quorum(fleet: Fleet) -> str:
    """A sentence, or nothing. A Node that a file lacks does not count as down."""
    nodes = {name for name, each in fleet.nodes.items() if each.is_control_plane}
    nodes |= {m.view.node.name for m in fleet.machines.values() if m.view.is_control_plane and m.view.node}
    is_whole = fleet.sources.can_trust_absence("Node")
    is_absent_down = is_whole and (not fleet.is_dump or fleet.run.is_listing)
    down = sum(
        fleet.nodes[name].condition("Ready").status in ("False", "Unknown")
        if name in fleet.nodes
        else is_absent_down
        for name in nodes
    )
    if down < (1 if is_whole else 2) or down * 2 < len(nodes):
        return ""
    return f"With {down} of {len(nodes)} control-plane Nodes down, etcd has likely lost quorum."
