"""Notes on a set which workloads a drain will move, unless the new Nodes have put that drain in doubt."""

from msgspec.structs import replace

from engine import clock
from engine.effects.context import Context, Declined
from engine.effects.kube.rollouts.fresh import FreshRollout, annotate
from engine.effects.kube.rollouts.workloads import as_json, awaiting, pods_around, refs_of, short_of_pods
from projections.wording import some
from statecharts.model import names
from statecharts.model.rollouts import (
    FailedAttempt,
    RolloutDrain,
    WorkloadRef,
)
from statecharts.policies.evictions import Workloads
from statecharts.policies.rollouts import moved_pods, notes
from statecharts.policies.rollouts.machine import RolloutMachine
from statecharts.policies.rollouts.replacements import template_hash


async def note_drain(context: Context, fresh: FreshRollout, machine: RolloutMachine, is_old: bool) -> None:
    """Before anything that leads to its drain. Raises if the new Nodes are in doubt, and it `is_old`."""
    if not machine.drains_alone or machine.node is None or fresh.settings.drain:
        return
    node, moved = machine.node, moved_pods.workloads_of(fresh.pods[machine.name], clock.now())
    listed = await pods_around(context, moved)
    if is_old:
        sets = (fresh.view, *fresh.other_sets)
        doubted = moved - {each for view in sets for each in notes.awaited_on(view, clock.now())}
        await _stop_if_pods_fail_on_new_nodes(context, fresh, doubted, listed)
        await _stop_if_pods_have_gathered(context, fresh, machine, doubted, listed)
    waived = notes.awaited_on(fresh.view, clock.now())
    counted = moved_pods.as_they_are(moved, listed, node.name, clock.now())
    workloads = tuple(replace(each, is_waived=each.workload in waived) for each in counted)
    drain = RolloutDrain(machine.name, node.name, node.uid, workloads, template=template_hash(fresh.view))
    await annotate(context, fresh.machine_set, {names.ROLLOUT_DRAIN_ANNOTATION: as_json(drain)})


async def _stop_if_pods_fail_on_new_nodes(
    context: Context, fresh: FreshRollout, workloads: set[WorkloadRef], listed: Workloads
) -> None:
    """A pod may be Ready there for a while, and fail only after its drain was found to have gone well."""
    failing = moved_pods.failing_on(fresh.new_nodes, workloads, listed, clock.now())
    if short := await short_of_pods(context, failing, listed, leaving=[]):
        wait = RolloutDrain("", "", "", short, clock.now(), template_hash(fresh.view))
        changes = {names.ROLLOUT_DRAIN_ANNOTATION: as_json(wait)}
        await annotate(context, fresh.machine_set, changes | awaiting(fresh.view, refs_of(short)))
        raise Declined(f"pods of {short[0].workload} are not Ready on new Nodes")


async def _stop_if_pods_have_gathered(
    context: Context, fresh: FreshRollout, old: RolloutMachine, workloads: set[WorkloadRef], listed: Workloads
) -> None:
    """Pods that the new Nodes do not take come back on the other old ones, until only this one is left."""
    joined = [machine for machine in fresh.members.all if machine.has_joined and machine.is_of_this_template]
    first = min(joined, key=lambda machine: machine.view.created, default=None)
    if first is None or first.due_by or old.node is None:
        return
    node, since, now = old.node.name, first.view.created, clock.now()
    if found := sorted(each for each in workloads if moved_pods.has_gathered(each, node, since, listed, now)):
        cause = (
            f"All pods of {some(list(map(str, found)), 3)} have gathered on Machine {old.name}, and none has"
            " moved to a new Node. If they do not fit there or do not tolerate its taints, the next drain"
            " stops them all."
        )
        failure = FailedAttempt(first.name, template_hash(fresh.view), fresh.settings.request, cause)
        changes = {names.ROLLOUT_FAILURE_ANNOTATION: as_json(failure)}
        await annotate(context, fresh.machine_set, changes | awaiting(fresh.view, set(found)))
        raise Declined(f"all pods of {found[0]} have gathered on {old.name}")
