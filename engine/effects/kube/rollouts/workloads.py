"""Notes on a set which workloads a drain moves, and removes that note once they are back as they were."""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec import json
from msgspec.structs import replace

from engine import clock
from engine.apis.kinds import NODES
from engine.clients.kube import ApiError
from engine.effects.context import Context, Declined, Done, Memory
from engine.effects.kube.rollouts.fresh import FreshRollout, annotate, look_at_node, pods_on, read_set
from engine.effects.registry import handles
from engine.sources.drains import list_into
from projections.wording import some
from statecharts.model import effects as e
from statecharts.model.names import ROLLOUT_DRAIN_ANNOTATION
from statecharts.model.rollouts import MovedWorkload, RolloutDrain, WorkloadRef
from statecharts.model.views import Ref
from statecharts.policies.evictions import Workloads
from statecharts.policies.rollouts import moved_pods
from statecharts.policies.rollouts.machine import Removable, RolloutMachine

SCALABLE = {
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments/{}/scale",
    "StatefulSet": "/apis/apps/v1/namespaces/{}/statefulsets/{}/scale",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets/{}/scale",
    "ReplicationController": "/api/v1/namespaces/{}/replicationcontrollers/{}/scale",
}


async def note_drain(context: Context, fresh: FreshRollout, machine: RolloutMachine) -> None:
    """Before anything that leads to its drain. A Machine without workloads needs no note."""
    moved = moved_pods.workloads_of(fresh.pods[machine.name], clock.now())
    if moved and machine.node and fresh.settings.drain is None:
        workloads = moved_pods.as_they_are(moved, await _pods_around(context, moved), clock.now())
        drain = RolloutDrain(machine.name, machine.node.name, machine.node.uid, tuple(workloads))
        await annotate(context, fresh.machine_set, {ROLLOUT_DRAIN_ANNOTATION: json.encode(drain).decode()})


@handles(e.CheckWorkloads, e.RecheckWorkloads)
async def check_workloads(context: Context, effect: e.CheckWorkloads, memory: Memory) -> Done:
    found = await read_set(context, effect.machine_set)
    noted = found.view.rollout.drain
    if noted is None or noted.machine != effect.machine:
        raise Declined("the set no longer waits for that drain")
    if not effect.is_drained:
        drain = await _with_newcomers(context, noted)
    else:
        drain = replace(noted, workloads=await _not_back(context, noted), ended=noted.ended or clock.now())
    if not drain.workloads:
        await annotate(context, found, {ROLLOUT_DRAIN_ANNOTATION: None})
        last = some([str(each.workload) for each in noted.workloads], 3)
        return Done(f"The pods from {noted.machine} are Ready again, at last those of {last}")
    if drain != noted:
        await annotate(context, found, {ROLLOUT_DRAIN_ANNOTATION: json.encode(drain).decode()})
    return Done()


async def _with_newcomers(context: Context, drain: RolloutDrain) -> RolloutDrain:
    """Pods may land on the Node until it is cordoned, and become Ready after that."""
    on_node = moved_pods.workloads_of(await pods_on(context, drain.node), clock.now())
    new = on_node - {each.workload for each in drain.workloads}
    more = moved_pods.as_they_are(new, await _pods_around(context, new), clock.now())
    return replace(drain, workloads=(*drain.workloads, *more))


async def _not_back(context: Context, drain: RolloutDrain) -> tuple[MovedWorkload, ...]:
    node = await context.cluster.fresh(NODES, Ref(drain.node))
    is_another = node is not None and node["metadata"]["uid"] != drain.node_uid  # it has got the same address
    listed = await _pods_around(context, (each.workload for each in drain.workloads))
    counts = moved_pods.steady_counts(listed, [] if is_another else [drain.node], clock.now())
    missing = []
    for moved in drain.workloads:
        ready = counts[moved.workload]
        if ready < moved.ready_before and ready < await _replicas(context, moved, listed):
            missing.append(replace(moved, ready=ready))
    return tuple(missing)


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


async def _pods_around(context: Context, workloads: Iterable[WorkloadRef]) -> Workloads:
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
