"""Which pods the API server would refuse to evict. Only the answer is logged, and never these pods."""

from datetime import datetime, timedelta

from msgspec.structs import replace

from statecharts.model.blockers import BlockingPod, DrainView
from statecharts.model.pods import Budget, Pod, Workloads
from statecharts.model.selectors import Selector

MOST_KEPT = 10
STOPS_WITHIN = timedelta(minutes=1)  # of the end of its grace period


def refusing(workloads: Workloads, pod: Pod) -> list[Budget]:
    """No budget holds a pod that is pending or ending. One with several budgets is always refused."""
    if pod.belongs_to_node or pod.is_pending or pod.deleted:
        return []
    budgets = sorted(workloads.budgets.get(pod.namespace, {}).items())
    own = [each for _, each in budgets if each.selector.matches(pod.labels)]
    if len(own) == 1 and (own[0].view.allowed > 0 or (own[0].lets_unready_go and not pod.is_ready)):
        return []
    return own


def drain_of(workloads: Workloads, node: str, now: datetime, event: str = "") -> DrainView:
    pods = [
        pod
        for pod in workloads.on(node)
        if refusing(workloads, pod)
        or (not pod.belongs_to_node and pod.deleted and now - STOPS_WITHIN > pod.deleted)
    ]
    return DrainView(
        tuple(_blocking(workloads, pod) for pod in pods[:MOST_KEPT]), len(pods[MOST_KEPT:]), event
    )


def _blocking(workloads: Workloads, pod: Pod) -> BlockingPod:
    budgets = tuple(
        replace(each.view, unscheduled=_unscheduled(workloads, pod.namespace, each.selector))
        for each in refusing(workloads, pod)[:3]
    )
    event = workloads.event("Pod", pod.namespace, pod.name) if pod.deleted else ""
    return BlockingPod(pod.namespace, pod.name, budgets, pod.is_ready, pod.deleted, pod.finalizers, event)


def _unscheduled(workloads: Workloads, namespace: str, selector: Selector) -> str:
    for pod in workloads.on(""):
        if pod.namespace == namespace and pod.is_pending and selector.matches(pod.labels):
            why = workloads.event("Pod", namespace, pod.name)
            return f"its pod {pod.name} has no Node" + (f" ({why})" if why else "")
    return ""
