"""Which workloads a drain moves, and whether they are back as they were."""

from collections import Counter
from collections.abc import Collection, Iterable
from datetime import datetime, timedelta

from statecharts.model.rollouts import MovedWorkload, PodSummary, WorkloadRef
from statecharts.policies.evictions import Pod, Workloads

STEADY = timedelta(seconds=10)  # without a readiness probe, a pod is Ready until it first crashes
MOST_NAMED = 5


def summary(pods: list[Pod], now: datetime) -> tuple[tuple[str, ...], PodSummary]:
    """Of one Node's pods: the names of those that hold it, and the rest that a rollout has to know."""
    holding = [pod for pod in pods if pod.hold][:MOST_NAMED]
    resources = {name for pod in pods if pod.is_drained and not pod.deleted for name in pod.resources}
    return tuple(f"{pod.namespace}/{pod.name}" for pod in holding), PodSummary(
        holds=tuple(pod.hold for pod in holding),
        resources=tuple(sorted(resources)),
        has_workloads=bool(workloads_of(pods, now)),
    )


def workloads_of(pods: Iterable[Pod], now: datetime) -> set[WorkloadRef]:
    """Those that lose a Ready pod when these pods are evicted."""
    return {pod.workload for pod in pods if pod.workload and _serves(pod, now)}


def as_they_are(moved: Iterable[WorkloadRef], listed: Workloads, now: datetime) -> list[MovedWorkload]:
    """`listed` has all pods of their namespaces."""
    pods = (pod for on_node in listed.pods.values() for pod in on_node.values())
    ready = Counter(pod.workload for pod in pods if _serves(pod, now))
    return [MovedWorkload(workload, ready[workload]) for workload in sorted(moved)]


def steady_counts(listed: Workloads, leaving: Collection[str], now: datetime) -> Counter[WorkloadRef | None]:
    """A pod on one of the Nodes `leaving` may still say Ready, though its instance is gone."""
    pods = (pod for node, on_node in listed.pods.items() if node not in leaving for pod in on_node.values())
    return Counter(pod.workload for pod in pods if _serves(pod, now) and _is_steady(pod, now))


def has_pods(workload: WorkloadRef, listed: Workloads) -> bool:
    pods = (pod for on_node in listed.pods.values() for pod in on_node.values())
    return any(pod.workload == workload and not pod.deleted for pod in pods)


def _serves(pod: Pod, now: datetime) -> bool:
    """One that keeps crashing is Ready now and then, and nobody can wait for it to be so again."""
    return pod.is_ready and not pod.deleted and (not pod.has_restarted or _is_steady(pod, now))


def _is_steady(pod: Pod, now: datetime) -> bool:
    return pod.ready_since is None or now - pod.ready_since >= STEADY
