"""What a drain or a rollout needs to know of pods. None of this is stored in the log."""

from datetime import datetime
from typing import NamedTuple

from msgspec import Struct

from statecharts.model.blockers import BudgetView
from statecharts.model.rollouts import WorkloadRef
from statecharts.model.selectors import Selector


class Toleration(Struct, frozen=True):
    key: str = ""
    operator: str = ""
    value: str = ""
    effect: str = ""


class Pod(NamedTuple):
    namespace: str
    name: str
    labels: dict[str, str]
    belongs_to_node: bool  # as a DaemonSet's pod or a static pod does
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
