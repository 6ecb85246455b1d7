"""Notes on a set which workloads a drain moves, counts their pods, and removes the note once they are back.

This module reads and writes. The rules are in `statecharts/policies/rollouts/`.
"""

from collections.abc import Iterable
from urllib.parse import quote

from msgspec.structs import replace

from engine import clock
from engine.apis.kinds import NODES
from engine.clients.kube import ignoring
from engine.effects.context import Context, Declined, Done, handles
from engine.effects.kube.rollouts.fresh import FreshRollout, look_at_node, pods_on, read_set
from engine.effects.writes import annotate
from engine.sources.pod_lists import list_into
from projections.wording import some
from statecharts.model import effects, names
from statecharts.model.pods import Workloads
from statecharts.model.rollouts import FailedAttempt, MovedWorkload, RolloutDrain, WorkloadRef
from statecharts.model.views import Ref
from statecharts.policies.rollouts import drain_notes, moved_pods
from statecharts.policies.rollouts.before_a_drain import NextDrain
from statecharts.policies.rollouts.drain_notes import awaiting, refs_of
from statecharts.policies.rollouts.machine import Removable, RolloutMachine
from statecharts.policies.rollouts.replacements import template_hash

DRAIN = names.ROLLOUT_DRAIN_ANNOTATION
AWAITED = names.ROLLOUT_AWAITED_ANNOTATION
FAILURE = names.ROLLOUT_FAILURE_ANNOTATION
SCALABLE = {
    "Deployment": "/apis/apps/v1/namespaces/{}/deployments/{}/scale",
    "StatefulSet": "/apis/apps/v1/namespaces/{}/statefulsets/{}/scale",
    "ReplicaSet": "/apis/apps/v1/namespaces/{}/replicasets/{}/scale",
    "ReplicationController": "/api/v1/namespaces/{}/replicationcontrollers/{}/scale",
}


async def note_drain(
    context: Context, fresh: FreshRollout, machine: RolloutMachine, replacement: RolloutMachine | None = None
) -> None:
    """Before anything that leads to its drain. With a `replacement`, it raises if new Nodes are in doubt."""
    if not machine.drains_alone or machine.node is None or fresh.settings.drain:
        return
    moved = moved_pods.workloads_of(fresh.pods[machine.name], clock.now())
    listed = await _pods_around(context, moved)
    if replacement:
        drain = NextDrain(fresh, fresh.all_machines, machine.node, moved, listed, clock.now())
        await _stop_if_in_doubt(context, fresh, drain, replacement)
    note = drain_notes.first_note(fresh.view, machine.name, machine.node, moved, listed, clock.now())
    await annotate(context, fresh.machine_set, {DRAIN: note})


async def _stop_if_in_doubt(
    context: Context, fresh: FreshRollout, drain: NextDrain, replacement: RolloutMachine
) -> None:
    template = template_hash(fresh.view)
    if lost := (replacement.node and drain.stranded(replacement.node)) or drain.gathered():
        first, *others = sorted(lost)
        more = f" The like goes for {some(list(map(str, others)), 3)}." if others else ""
        cause = f"The next drain could take a workload down. {lost[first]}{more}"
        failure = FailedAttempt(replacement.name, template, fresh.settings.request, cause)
        awaited = awaiting(fresh.view, set(lost), clock.now())
        await annotate(context, fresh.machine_set, {FAILURE: failure, AWAITED: awaited})
        raise Declined(f"the next drain could take {first} down")
    if short := await _short_of_pods(context, drain.failing_on_new_nodes(), drain.listed):
        wait = RolloutDrain("", "", "", short, clock.now(), template)
        awaited = awaiting(fresh.view, refs_of(short), clock.now())
        await annotate(context, fresh.machine_set, {DRAIN: wait, AWAITED: awaited})
        raise Declined(f"pods of {short[0].workload} are not Ready on new Nodes")


@handles(effects.CheckWorkloads, effects.RecheckWorkloads)
async def check_workloads(context: Context, effect: effects.CheckWorkloads) -> Done:
    found = await read_set(context, effect.machine_set)
    noted = found.view.rollout.drain
    if noted is None or noted.machine != effect.machine:
        raise Declined("the set no longer waits for that drain")
    if not effect.is_drained:
        if (drain := await _count_while_draining(context, noted)) != noted:
            await annotate(context, found, {DRAIN: drain})
        return Done()
    short = await _count_after_drain(context, noted)
    drain = replace(noted, workloads=short, ended=noted.ended or clock.now())
    if drain != noted or not short:
        awaited = awaiting(found.view, refs_of(short), clock.now(), back=drain_notes.waited_for(noted))
        await annotate(context, found, {AWAITED: awaited, DRAIN: drain if short else None})
    if short or not noted.workloads:
        return Done()
    return Done(f"The pods of {some([str(count.workload) for count in noted.workloads], 3)} are Ready again")


async def _count_while_draining(context: Context, drain: RolloutDrain) -> RolloutDrain:
    """Pods may land on the Node until it is cordoned, so more workloads may have to be added."""
    on_node, known = await pods_on(context, drain.node), refs_of(drain.workloads)
    added = moved_pods.workloads_of(on_node, clock.now()) - known
    listed = await _pods_around(context, known | added)
    before = [*drain.workloads, *moved_pods.as_they_are(added, listed, drain.node, clock.now())]
    short = await _short_of_pods(context, before, listed)
    return drain_notes.while_draining(drain, before, short, on_node, clock.now())


async def _count_after_drain(context: Context, drain: RolloutDrain) -> tuple[MovedWorkload, ...]:
    node = await context.cluster.fresh(NODES, Ref(drain.node)) if drain.node else None
    is_another = node is not None and node["metadata"]["uid"] != drain.node_uid  # it has got the same address
    listed = await _pods_around(context, refs_of(drain.workloads))
    return await _short_of_pods(context, drain.workloads, listed, leaving=None if is_another else drain.node)


async def _short_of_pods(
    context: Context, before: Iterable[MovedWorkload], listed: Workloads, leaving: str | None = None
) -> tuple[MovedWorkload, ...]:
    fewer = moved_pods.fewer_than_before(before, listed, leaving, clock.now())
    replicas: dict[WorkloadRef, int | None] = {}
    for ref in (count.workload for count in fewer if count.workload.kind in SCALABLE):
        path = SCALABLE[ref.kind].format(ref.namespace, quote(ref.name, ""))
        with ignoring(403):
            scale = await context.cluster.kube.get(path)
            replicas[ref] = None if scale is None else int(scale.get("spec", {}).get("replicas", 0))
    return moved_pods.not_back(fewer, replicas, listed)


async def _pods_around(context: Context, workloads: Iterable[WorkloadRef]) -> Workloads:
    listed = Workloads()
    for namespace in sorted({workload.namespace for workload in workloads}):
        await list_into(context.cluster.kube, listed, "Pod", f"/api/v1/namespaces/{namespace}/pods")
    return listed


@handles(effects.InspectPods)
async def inspect_pods(context: Context, effect: effects.InspectPods) -> None:
    fleet = context.cluster.fleet
    for machine in fleet.machines.find(*(("uid", ref.uid) for ref in effect.machines)):
        await look_at_node(context, Removable(fleet, machine.view))
