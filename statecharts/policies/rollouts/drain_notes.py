"""What a rollout notes on its set about a drain, from before it begins until its workloads are back.

`listed` has all pods in the namespaces of the workloads concerned, and `short` those that lack Ready pods.
"""

from collections.abc import Iterable, Set
from datetime import datetime

from msgspec.structs import replace

from statecharts.model.pods import Pod, Workloads
from statecharts.model.rollouts import AwaitedWorkloads, MovedWorkload, RolloutDrain, WorkloadRef
from statecharts.model.views import NodeView, SetView
from statecharts.policies.rollouts import moved_pods
from statecharts.policies.rollouts.machine import RECENT
from statecharts.policies.rollouts.replacements import template_hash


def first_note(
    of: SetView, machine: str, node: NodeView, moved: Set[WorkloadRef], listed: Workloads, now: datetime
) -> RolloutDrain:
    waived, counts = awaited_on(of, now), moved_pods.as_they_are(moved, listed, node.name, now)
    workloads = tuple(replace(count, is_waived=count.workload in waived) for count in counts)
    return RolloutDrain(machine, node.name, node.uid, workloads, template=template_hash(of))


def while_draining(
    drain: RolloutDrain,
    before: list[MovedWorkload],
    short: Iterable[MovedWorkload],
    on_node: list[Pod],
    now: datetime,
) -> RolloutDrain:
    lacking, moved = {count.workload: count for count in short}, refs_of(before)
    counts = [lacking.get(count.workload) or replace(count, ready=count.ready_before) for count in before]
    pods_left = sum(pod.workload in moved and not pod.deleted for pod in on_node)
    since = drain.short_since if pods_left == drain.pods_left else None  # else the drain is getting on
    short_since = (since or now) if lacking else None
    return replace(drain, workloads=tuple(counts), pods_left=pods_left, short_since=short_since)


def refs_of(counts: Iterable[MovedWorkload]) -> set[WorkloadRef]:
    return {count.workload for count in counts}


def waited_for(drain: RolloutDrain | None) -> set[WorkloadRef]:
    return {count.workload for count in drain.workloads if not count.is_waived} if drain else set()


def awaiting(
    of: SetView, more: Set[WorkloadRef], now: datetime, back: Set[WorkloadRef] = frozenset()
) -> AwaitedWorkloads | None:
    """Written with each wait, so that whoever removes the note of that wait has waived it."""
    workloads = tuple(sorted(awaited_on(of, now) - back | more))
    return AwaitedWorkloads(workloads, template_hash(of), of.rollout.request, now) if workloads else None


def awaited_on(of: SetView, now: datetime) -> set[WorkloadRef]:
    """They count for a day, and until an abort, another request or another template."""
    noted = of.rollout.awaited
    if noted is None or now >= noted.since + RECENT or of.rollout.is_aborted:
        return set()
    is_same = noted.template == template_hash(of) and of.rollout.request in ("", noted.request)
    return set(noted.workloads) if is_same else set()


def waived_on(of: SetView, now: datetime) -> set[WorkloadRef]:
    """Those of them that the set no longer stops for, since a person has let it go on."""
    return set() if of.rollout.failure else awaited_on(of, now) - waited_for(of.rollout.drain)
