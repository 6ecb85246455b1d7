"""What holds a Node's drain up, in words: the pod, its budget, and whether waiting can help."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from projections.findings import commands
from projections.findings.evidence import MOST_NAMED
from projections.findings.rule import Run, Say
from projections.wording import counted, moment, sentence, some
from statecharts.model.blockers import BlockingPod, BudgetView
from statecharts.model.names import POD_DRAIN_LABEL
from statecharts.policies.draining_nodes import draining
from statecharts.state.fleet import Fleet

MOST_STEPS = 3
BUDGETS = "poddisruptionbudgets.policy"
UNREAD = {
    "Pod": "the pods and budgets",
    "MachineDrainRule": "the MachineDrainRules and DaemonSets",
    "Event": "the Events",
}


class Blocker(NamedTuple):
    words: str  # a whole sentence without its full stop, which names the pod and the budget
    is_lasting: bool  # waiting will not help
    confirm: Run
    fix: Say


class Explanation(NamedTuple):
    """Parts for a problem about the drains of some Nodes. Its steps come before the problem's own."""

    cause: str  # empty if no pod is known to hold them
    evidence: list[str]
    confirm: list[Run]
    fix: list[Say]


def blockers(fleet: Fleet, node: str) -> list[Blocker]:
    """The lasting ones first. Also empty if the Node's pods were not read, which `not_checked` then says."""
    drain = fleet.drains.get(node)
    found = [_by_budget(pod) if pod.budgets else _not_ending(pod) for pod in drain.pods] if drain else []
    return sorted(found, key=lambda blocker: not blocker.is_lasting)


def explain(fleet: Fleet, nodes: Iterable[str]) -> Explanation:
    drains = {node: fleet.drains[node] for node in nodes if node in fleet.drains}
    found = [(node, blocker) for node in drains for blocker in blockers(fleet, node)]
    shown = sorted(found, key=lambda pair: not pair[1].is_lasting)[:MOST_NAMED]
    evidence = [f"On {node}: {blocker.words}" for node, blocker in shown]
    if more := len(found) - len(shown) + sum(drain.more for drain in drains.values()):
        evidence.append(f"And {counted(more, 'more pod')}")
    evidence += [f"Event {drain.event}" for drain in drains.values() if drain.event][:MOST_NAMED]
    return Explanation(
        cause=f"{shown[0][1].words}." if shown else "",
        evidence=evidence,
        confirm=list(dict.fromkeys(blocker.confirm for _, blocker in shown))[:MOST_STEPS],
        fix=list(dict.fromkeys(blocker.fix for _, blocker in shown))[:MOST_STEPS],
    )


def not_checked(fleet: Fleet) -> Iterator[str]:
    for kind, words in UNREAD.items():
        gaps = [source for source in fleet.sources.get(kind, {}).values() if source.state != "complete"]
        if gaps and (nodes := draining(fleet)):
            yield f"{words} of {counted(len(nodes), 'draining Node')} ({gaps[0].reason})"


def _by_budget(pod: BlockingPod) -> Blocker:
    budget, start = pod.budgets[0], f"Pod {pod.namespace}/{pod.name} cannot be evicted"
    names = [selecting.name for selecting in pod.budgets]
    confirm = commands.in_namespace(pod.namespace, "get", BUDGETS, *map(commands.value, names))
    if len(names) > 1:
        why = f"the PodDisruptionBudgets {some(names)} select it, and no pod with several is ever evicted"
        fix = f"Change the selectors of {some(names)} in {pod.namespace}, so that only one matches a pod."
        return Blocker(f"{start}: {why}", True, confirm, fix)
    called = f"PodDisruptionBudget {pod.namespace}/{budget.name}"
    if never := _why_never(budget):
        fix = f"Ask the owner of {called} to {never[1]}."
        if budget.owner:  # an operator may close its budget on purpose, while data has too few copies
            manager = f"{budget.owner}, which manages it,"
            fix = f"Leave {called} as it is, and find out why {manager} holds the pod."
        return Blocker(f"{start}: {called} can never allow it, since {never[0]}", True, confirm, fix)
    why = f"{budget.healthy} of its {counted(budget.expected, 'pod')} healthy, and needs {budget.needed}"
    words = f"{start}: {called} allows no disruption now. It has {why}"
    words += "" if pod.is_ready else ". This pod is not Ready itself"
    fix = f"Find out why the pods of {called} are not all Ready."
    if budget.unscheduled:
        words += f". {sentence(budget.unscheduled).rstrip('.')}"
        fix = f"Make room on another Node for the pending pod of {called}."
    return Blocker(words, False, confirm, fix)


def _why_never(budget: BudgetView) -> tuple[str, str] | None:
    """With what would mend it."""
    if budget.max_unavailable in ("0", "0%"):
        return f"its maxUnavailable is {budget.max_unavailable}", "raise its maxUnavailable"
    if budget.min_available == "100%":
        return "its minAvailable is 100%", "lower its minAvailable"
    if budget.failure or (budget.healthy and not budget.expected):
        why = budget.failure or "they have no controller"
        return f"its pods cannot be counted ({why})", "give it a whole number as minAvailable"
    if budget.min_available and 0 < budget.expected <= budget.needed:
        why = f"its minAvailable is {budget.min_available} and it has only {counted(budget.expected, 'pod')}"
        return why, "run more replicas, or to lower its minAvailable"
    return None


def _not_ending(pod: BlockingPod) -> Blocker:
    name = f"{pod.namespace}/{pod.name}"
    confirm = commands.in_namespace(pod.namespace, "describe", "pod", commands.value(pod.name))
    if pod.awaited:
        who = f"MachineDrainRule {pod.awaited.rule}" if pod.awaited.rule else f"its label {POD_DRAIN_LABEL}"
        words = f"Pod {name} is not evicted: the drain waits for it to complete, as {who} asks"
        return Blocker(words, False, confirm, f"Let pod {name} complete, or ask its owner to end it.")
    words = f"Pod {name} should have ended by {moment(pod.deleted) if pod.deleted else 'now'}"
    fix = f"Find out why the kubelet cannot stop pod {name}."
    if pod.finalizers:
        words += f", and has the finalizer {some(pod.finalizers)}"
        fix = f"Find out why the controller that owns the finalizer of pod {name} does not remove it."
    words += f". Event {pod.event.rstrip('.')}" if pod.event else ""
    return Blocker(words, False, confirm, fix)
