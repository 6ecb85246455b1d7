"""Whether a pod may be scheduled on a Node, by taints, labels and zone. Its size is not looked at."""

from collections.abc import Iterable

from statecharts.model.pods import Pod, Toleration
from statecharts.model.views import NodeView, Taint
from statecharts.policies.rollouts.usable_nodes import barring_taints, written

ZONE_LABEL = "topology.kubernetes.io/zone"
EBS_DRIVER = "ebs.csi.aws.com"


def why_stranded(pod: Pod, old: NodeView, new: NodeView, staying: Iterable[NodeView]) -> str:
    """Why it cannot move from the old Node to the new one, if no Node that stays would take it either."""
    why = _objection(pod, old, new)
    return why if why and all(_objection(pod, old, node) for node in staying) else ""


def _objection(pod: Pod, old: NodeView, node: NodeView) -> str:
    for taint in barring_taints(node):
        is_tolerated = any(_tolerates(toleration, taint) for toleration in pod.tolerations)
        if taint not in old.taints and not is_tolerated:
            return f"does not tolerate the taint {written(taint)} of Node {node.name}"
    # Where the old Node no longer matches either, the selector says nothing about this change.
    selects_old = any(selector.matches(old.labels) for selector in pod.node_selectors)
    if selects_old and not any(selector.matches(node.labels) for selector in pod.node_selectors):
        return f"asks for a Node with {pod.node_selectors[0]}, which Node {node.name} is not"
    zone = old.labels.get(ZONE_LABEL)
    if pod.claims and EBS_DRIVER in old.csi_drivers_in_use and node.labels.get(ZONE_LABEL) != zone:
        return f"has a volume in {zone}, and Node {node.name} is in another zone"
    return ""


def _tolerates(toleration: Toleration, taint: Taint) -> bool:
    if toleration.effect not in ("", taint.effect) or toleration.key not in ("", taint.key):
        return False
    return toleration.operator not in ("", "Equal") or toleration.value == taint.value
