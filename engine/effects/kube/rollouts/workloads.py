"""Counts the pods of the workloads that a drain has moved, and removes its note once they are back."""

from collections.abc import Iterable, Set
from urllib.parse import quote

from msgspec import json
from msgspec.structs import replace

from engine import clock
from engine.apis.kinds import NODES
from engine.clients.kube import ApiError
from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.kube.rollouts.fresh import annotate, look_at_node, pods_on, read_set
from engine.effects.registry import handles
from engine.sources.pod_lists import list_into
from projections.wording import some
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model.pods import Workloads
from statecharts.model.rollouts import (
    AwaitedWorkloads,
    FailedAttempt,
    MovedWorkload,
    RolloutDrain,
    WorkloadRef,
)
from statecharts.model.views import Ref, SetView
from statecharts.policies.rollouts import moved_pods, notes
from statecharts.policies.rollouts.machine import Removable
from statecharts.policies.rollouts.replacements import template_hash

SCALABLE = {
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments/{}/scale",
    "StatefulSet": "/apis/apps/v1/namespaces/{}/statefulsets/{}/scale",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets/{}/scale",
    "ReplicationController": "/api/v1/namespaces/{}/replicationcontrollers/{}/scale",
}


@handles(e.CheckWorkloads, e.RecheckWorkloads)
async def check_workloads(context: Context, effect: e.CheckWorkloads, memory: Memory) -> Done:
    found = await read_set(context, effect.machine_set)
    noted = found.view.rollout.drain
    if noted is None or noted.machine != effect.machine:
        raise Declined("the set no longer waits for that drain")
    if not effect.is_drained:
        if (drain := await _under_way(context, noted)) != noted:
            await annotate(context, found, {names.ROLLOUT_DRAIN_ANNOTATION: as_json(drain)})
        return Done()
    short = await _not_back(context, noted)
    drain = replace(noted, workloads=short, ended=noted.ended or clock.now())
    if drain != noted or not short:
        changes = awaiting(
            found.view, refs_of(short), back={each.workload for each in noted.workloads if not each.is_waived}
        )
        await annotate(
            context, found, changes | {names.ROLLOUT_DRAIN_ANNOTATION: as_json(drain) if short else None}
        )
    if short or not noted.workloads:
        return Done()
    return Done(f"The pods of {some([str(each.workload) for each in noted.workloads], 3)} are Ready again")


def awaiting(
    of: SetView, more: set[WorkloadRef], back: Set[WorkloadRef] = frozenset()
) -> dict[str, str | None]:
    """Written with each wait, so that whoever removes the note of that wait has waived it."""
    workloads = tuple(sorted(set(notes.awaited_on(of, clock.now())) - back | more))
    awaited = AwaitedWorkloads(workloads, template_hash(of), of.rollout.request, clock.now())
    return {names.ROLLOUT_AWAITED_ANNOTATION: as_json(awaited) if workloads else None}


def refs_of(workloads: Iterable[MovedWorkload]) -> set[WorkloadRef]:
    return {each.workload for each in workloads}


def as_json(note: RolloutDrain | AwaitedWorkloads | FailedAttempt) -> str:
    return json.encode(note).decode()


async def _under_way(context: Context, drain: RolloutDrain) -> RolloutDrain:
    """Pods may land on the Node until it is cordoned, so more workloads may have to be added."""
    on_node, known = await pods_on(context, drain.node), refs_of(drain.workloads)
    new = moved_pods.workloads_of(on_node, clock.now()) - known
    listed = await pods_around(context, known | new)
    before = [*drain.workloads, *moved_pods.as_they_are(new, listed, drain.node, clock.now())]
    short = {each.workload: each for each in await short_of_pods(context, before, listed, leaving=[])}
    workloads = tuple(short.get(each.workload) or replace(each, ready=each.ready_before) for each in before)
    pods_left = sum(pod.workload in known | new and not pod.deleted for pod in on_node)
    since = drain.short_since if pods_left == drain.pods_left else None  # else the drain is getting on
    return replace(
        drain, workloads=workloads, pods_left=pods_left, short_since=(since or clock.now()) if short else None
    )


async def _not_back(context: Context, drain: RolloutDrain) -> tuple[MovedWorkload, ...]:
    node = await context.cluster.fresh(NODES, Ref(drain.node)) if drain.node else None
    is_another = node is not None and node["metadata"]["uid"] != drain.node_uid  # it has got the same address
    listed = await pods_around(context, refs_of(drain.workloads))
    return await short_of_pods(context, drain.workloads, listed, leaving=[] if is_another else [drain.node])


async def short_of_pods(
    context: Context, workloads: Iterable[MovedWorkload], listed: Workloads, leaving: list[str]
) -> tuple[MovedWorkload, ...]:
    """Those that have fewer Ready pods than before, and than they should have."""
    counts, found = moved_pods.steady_counts(listed, leaving, clock.now()), []
    for moved in workloads:
        ready = counts[moved.workload]
        if ready < moved.ready_before and ready < await _replicas(context, moved, listed):
            found.append(replace(moved, ready=ready))
    return tuple(found)


async def _replicas(context: Context, moved: MovedWorkload, listed: Workloads) -> int:
    """It may have been scaled down or deleted since. Where that cannot be told, it has not."""
    ref = moved.workload
    if ref.kind not in SCALABLE:
        return moved.ready_before
    try:
        scale = await context.cluster.kube.get(SCALABLE[ref.kind].format(ref.namespace, quote(ref.name, "")))
    except ApiError as error:
        if error.status != 403:
            raise
        return moved.ready_before
    if scale is None:
        return moved.ready_before if moved_pods.has_pods(ref, listed) else 0
    return int(scale.get("spec", {}).get("replicas", 0))


async def pods_around(context: Context, workloads: Iterable[WorkloadRef]) -> Workloads:
    found = Workloads()
    for namespace in sorted({each.namespace for each in workloads}):
        await list_into(context.cluster.kube, found, "Pod", f"/api/v1/namespaces/{namespace}/pods")
    return found


@handles(e.InspectPods)
async def inspect_pods(context: Context, effect: e.InspectPods, memory: Memory) -> Done:
    fleet = context.cluster.fleet
    for machine in fleet.machines.find(*(("uid", ref.uid) for ref in effect.machines)):
        await look_at_node(context, Removable(fleet, machine.view))
    return Done()
