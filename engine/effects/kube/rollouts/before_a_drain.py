"""Notes on a set which workloads a drain will move, unless the new Nodes have put that drain in doubt."""

from msgspec.structs import replace

from engine import clock
from engine.effects.context import Context, Declined
from engine.effects.kube.rollouts.fresh import FreshRollout, annotate
from engine.effects.kube.rollouts.workloads import as_json, awaiting, pods_around, refs_of, short_of_pods
from projections.wording import some
from statecharts.model import names
from statecharts.model.pods import Workloads
from statecharts.model.rollouts import (
    FailedAttempt,
    RolloutDrain,
    WorkloadRef,
)
from statecharts.model.views import NodeView
from statecharts.policies.rollouts import moved_pods, notes, placement
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.replacements import template_hash
from statecharts.policies.rollouts.scope import RolloutScope


async def note_drain(
    context: Context, fresh: FreshRollout, machine: RolloutMachine, replacement: RolloutMachine | None = None
) -> None:
    """Before anything that leads to its drain. With a `replacement`, it raises if new Nodes are in doubt."""
    if not machine.drains_alone or machine.node is None or fresh.settings.drain:
        return
    node, moved = machine.node, moved_pods.workloads_of(fresh.pods[machine.name], clock.now())
    listed = await pods_around(context, moved)
    if replacement:
        sets = (fresh.view, *fresh.other_sets)
        doubted = moved - {each for view in sets for each in notes.waived_on(view, clock.now())}
        if lost := _stranded(fresh, node, replacement, doubted, listed) or _gathered(
            fresh, node, doubted, listed
        ):
            await _stop(context, fresh, replacement, lost)
        await _wait_if_pods_fail_on_new_nodes(context, fresh, doubted, listed)
    waived = notes.awaited_on(fresh.view, clock.now())
    counted = moved_pods.as_they_are(moved, listed, node.name, clock.now())
    workloads = tuple(replace(each, is_waived=each.workload in waived) for each in counted)
    drain = RolloutDrain(machine.name, node.name, node.uid, workloads, template=template_hash(fresh.view))
    await annotate(context, fresh.machine_set, {names.ROLLOUT_DRAIN_ANNOTATION: as_json(drain)})


def _stranded(
    fresh: FreshRollout,
    node: NodeView,
    replacement: RolloutMachine,
    workloads: set[WorkloadRef],
    listed: Workloads,
) -> dict[WorkloadRef, str]:
    """Those with a pod that no Node would take once the rollouts are over, and why."""
    if (new := replacement.node) is None:
        return {}
    pods = [pod for pod in listed.on(node.name) if pod.workload in workloads and not pod.deleted]
    if not any(placement.why_stranded(pod, node, new, []) for pod in pods):
        return {}
    fleet, found = fresh.fleet, {}
    due = (machine for each in fleet.sets.values() for machine in RolloutScope.of(fleet, each).due)
    going = {node.name, *(machine.node.name for machine in due if machine.node)}
    staying = [
        each
        for each in fleet.nodes.values()
        if each.name not in going and each.is_ready and not each.cordoned
    ]
    for pod in pods:
        if pod.workload and (why := placement.why_stranded(pod, node, new, staying)):
            found[pod.workload] = (
                f"A pod of {pod.workload} {why}, and no other Node that stays would take it."
            )
    return found


def _gathered(
    fresh: FreshRollout, node: NodeView, workloads: set[WorkloadRef], listed: Workloads
) -> dict[WorkloadRef, str]:
    """Pods that the new Nodes do not take come back on the other old ones, until only this one is left."""
    since = min(
        (view.created for view in fresh.new_machines if names.REPLACES_ANNOTATION in view.annotations),
        default=None,
    )
    if since is None or any(view.node and view.node.name == node.name for view in fresh.made_lately):
        return {}
    found = (
        each for each in workloads if moved_pods.has_gathered(each, node.name, since, listed, clock.now())
    )
    doubt = "None has moved to a new Node, so they may not fit there."
    return {each: f"All pods of {each} have gathered on Node {node.name}. {doubt}" for each in found}


async def _stop(
    context: Context, fresh: FreshRollout, replacement: RolloutMachine, lost: dict[WorkloadRef, str]
) -> None:
    first, *others = sorted(lost)
    more = f" The like goes for {some(list(map(str, others)), 3)}." if others else ""
    cause = f"The next drain could take a workload down. {lost[first]}{more}"
    failure = FailedAttempt(replacement.name, template_hash(fresh.view), fresh.settings.request, cause)
    changes = {names.ROLLOUT_FAILURE_ANNOTATION: as_json(failure)}
    await annotate(context, fresh.machine_set, changes | awaiting(fresh.view, set(lost)))
    raise Declined(f"the next drain could take {first} down")


async def _wait_if_pods_fail_on_new_nodes(
    context: Context, fresh: FreshRollout, workloads: set[WorkloadRef], listed: Workloads
) -> None:
    """A pod may be Ready there for a while, and fail only after its drain was found to have gone well."""
    nodes = [view.node.name for view in fresh.new_machines if view.node]
    failing = moved_pods.failing_on(nodes, workloads, listed, clock.now())
    if short := await short_of_pods(context, failing, listed, leaving=[]):
        wait = RolloutDrain("", "", "", short, clock.now(), template_hash(fresh.view))
        changes = {names.ROLLOUT_DRAIN_ANNOTATION: as_json(wait)}
        await annotate(context, fresh.machine_set, changes | awaiting(fresh.view, refs_of(short)))
        raise Declined(f"pods of {short[0].workload} are not Ready on new Nodes")
