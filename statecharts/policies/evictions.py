"""Which pods the API server would refuse to evict. Only the answer is logged, and never these pods."""

from datetime import datetime, timedelta
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from statecharts.model.causes import BlockingPod, BudgetView, DrainView
from statecharts.model.rollouts import WorkloadRef
from statecharts.model.selectors import Selector

MOST_KEPT = 10
STOPS_WITHIN = timedelta(minutes=1)  # of the end of its grace period


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Pod(NamedTuple):
    namespace: str
    name: str
    labels: dict[str, str]
    is_drained: bool  # and not left on its Node, as a DaemonSet's is
    is_pending: bool
    is_ready: bool
    deleted: datetime | None
    finalizers: tuple[str, ...]
    # The rest is for rollouts.
    hold: str = ""  # the key by which it asks that its Node be left alone, in words
    workload: WorkloadRef | None = None  # what would recreate it on another Node
    created: datetime | None = None
    since: datetime | None = None  # when it last became Ready or not Ready
    has_restarted: bool = False
    resources: tuple[str, ...] = ()  # the extended ones that it requests
    tolerations: tuple[Toleration, ...] = ()
    node_selectors: tuple[Selector, ...] = ()  # a Node must match one of them
    has_claims: bool = False


class Budget(NamedTuple):
    view: BudgetView
    selector: Selector
    lets_unready_go: bool


class Workloads(Struct):
    pods: dict[str, dict[tuple[str, str], Pod]] = {}  # by Node, which may be none, then namespace and name
    budgets: dict[str, dict[str, Budget]] = {}  # by namespace, then name
    events: dict[tuple[str, str, str], tuple[datetime, str]] = {}  # the last, by kind, namespace and name

    def absorb(self, other: "Workloads") -> None:
        for node, pods in other.pods.items():
            self.pods.setdefault(node, {}).update(pods)
        for namespace, budgets in other.budgets.items():
            self.budgets.setdefault(namespace, {}).update(budgets)
        self.events.update(other.events)

    def on(self, node: str) -> list[Pod]:
        return [pod for _, pod in sorted(self.pods.get(node, {}).items())]

    def event(self, kind: str, namespace: str, name: str) -> str:
        found = self.events.get((kind, namespace, name))
        return found[1] if found else ""

    def refusing(self, pod: Pod) -> list[Budget]:
        """No budget holds a pod that is pending or ending. One with several budgets is always refused."""
        if not pod.is_drained or pod.is_pending or pod.deleted:
            return []
        budgets = sorted(self.budgets.get(pod.namespace, {}).items())
        own = [each for _, each in budgets if each.selector.matches(pod.labels)]
        if len(own) == 1 and (own[0].view.allowed > 0 or (own[0].lets_unready_go and not pod.is_ready)):
            return []
        return own

    def drain_of(self, node: str, now: datetime, event: str = "") -> DrainView:
        pods = [
            pod
            for pod in self.on(node)
            if self.refusing(pod) or (pod.is_drained and pod.deleted and now - STOPS_WITHIN > pod.deleted)
        ]
        return DrainView(tuple(map(self._blocking, pods[:MOST_KEPT])), len(pods[MOST_KEPT:]), event)

    def _blocking(self, pod: Pod) -> BlockingPod:
        budgets = tuple(
            replace(each.view, unscheduled=self._unscheduled(pod.namespace, each.selector))
            for each in self.refusing(pod)[:3]
        )
        event = self.event("Pod", pod.namespace, pod.name) if pod.deleted else ""
        return BlockingPod(pod.namespace, pod.name, budgets, pod.is_ready, pod.deleted, pod.finalizers, event)

    def _unscheduled(self, namespace: str, selector: Selector) -> str:
        for pod in self.on(""):
            if pod.namespace == namespace and pod.is_pending and selector.matches(pod.labels):
                why = self.event("Pod", namespace, pod.name)
                return f"its pod {pod.name} has no Node" + (f" ({why})" if why else "")
        return ""
