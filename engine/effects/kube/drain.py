"""Cordons a Node and evicts its pods. No pod is ever deleted past a PodDisruptionBudget.

Like the stock drain, it evicts the pods that it found, and is done when those have gone. A pod that tolerates
the cordon may come back, and is no reason to go on. Only a drain that is held up looks for new pods: after
pauses that double, since operators must get their work done on a cordoned Node, and once more at its end.
"""

import asyncio
import time
from datetime import datetime, timedelta

from engine import clock
from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import MACHINES, NODES
from engine.clients.kube import ApiError, Kube, Raw
from engine.effects.context import Context, Declined, Done, DrainProgress, Memory, NotYet
from engine.effects.kube.drain_rules import Treatment, pod_name, treatments
from engine.effects.kube.timeouts import drain_has_timed_out
from engine.effects.kube.volumes import wait_for_detach
from engine.effects.preconditions import deleting_machine, node_of
from engine.effects.registry import handles
from projections.status.events import GAVE_UP
from projections.wording import moment, some
from statecharts.model.effects import Drain
from statecharts.model.names import CONTROL_PLANE_LABELS, DRAINED_ANNOTATION
from statecharts.model.views import MachineView, NodeView
from statecharts.policies.node_drain import drained_nodes

UNREACHABLE_GRACE = timedelta(seconds=1)  # no kubelet is there to confirm that a pod has stopped
FIRST_PAUSE, LONGEST_PAUSE = 5, 1000  # the stock drain's, between its attempts


@handles(Drain)
async def drain(context: Context, effect: Drain, memory: Memory) -> Done:
    view = (await deleting_machine(context, effect.machine)).view
    if view.pre_drain:
        raise Declined(f"the preDrain hook {view.pre_drain[0].name} holds it")
    if (found := await node_of(context, effect.node, view, memory.entity)) is None:
        return Done()
    raw, node = found
    if not node.cordoned:
        await _cordon(context, raw, node, drained_nodes(view))
        memory.drain = DrainProgress()
    is_late = await drain_has_timed_out(context, view, memory.drain)
    try:
        staying, left = await _empty(context, view, node, memory.drain, is_late)
    except NotYet as wait:
        if not (view.drain_timeout and view.drain_started and wait.code == "DrainBlocked"):
            raise
        end = moment(view.drain_started + timedelta(seconds=view.drain_timeout))
        warning = f"At {end} its nodeDrainTimeout is up, and the instance is terminated all the same"
        raise NotYet(wait.code, f"{str(wait).rstrip('.')}. {warning}", wait.within) from None
    await wait_for_detach(context, view, raw, staying, memory.drain)
    async with context.cluster.editing(MACHINES, view.name):
        machine = await deleting_machine(context, effect.machine, to_write=True)
        receipt = ",".join(dict.fromkeys([*drained_nodes(machine.view), node.uid]))
        await context.cluster.patch(
            machine.kind, machine.raw, {"metadata": {"annotations": {DRAINED_ANNOTATION: receipt}}}
        )
    if left:
        return Done(f"{GAVE_UP} Node {node.name} after nodeDrainTimeout, with {some(left)} on it")
    return Done(f"Drained Node {node.name}")


async def _cordon(context: Context, raw: Raw, node: NodeView, own: list[str]) -> None:
    """`own` has the UIDs of the Machine's other Nodes, which stay cordoned."""
    if not _is_control_plane(raw):
        await context.cluster.patch(NODES, raw, {"spec": {"unschedulable": True}})
        return
    async with context.cordoning:
        path = NODES.path(context.cluster.namespaces)
        for label in CONTROL_PLANE_LABELS:
            for other in map(node_view, await context.cluster.kube.list_all(path, labelSelector=label)):
                if other.cordoned and other.uid not in (node.uid, *own):
                    message = f"Control-plane Node {other.name} is cordoned, and only one may be at a time"
                    raise NotYet("DrainBlocked", message, 5)
        await context.cluster.patch(NODES, raw, {"spec": {"unschedulable": True}})


def _is_control_plane(node: Raw) -> bool:
    """By the object, since the view of a Node that is set aside has no labels."""
    return any(label in (node["metadata"].get("labels") or {}) for label in CONTROL_PLANE_LABELS)


async def _empty(
    context: Context, view: MachineView, node: NodeView, progress: DrainProgress, is_late: bool
) -> tuple[list[Raw], list[str]]:
    """Gives the pods that may stay, and the names of those that had to go but outlasted the timeout."""
    kube, is_unreachable = context.cluster.kube, node.condition("Ready").status == "Unknown"
    listed = await kube.list_all("/api/v1/pods", fieldSelector=f"spec.nodeName={node.name}")
    treated = list(zip(listed, await treatments(context, view, listed), strict=True))
    present = [(pod, how) for pod, how in treated if how and not (is_unreachable and _is_long_deleted(pod))]
    _take_in({pod["metadata"]["uid"] for pod, _ in present}, progress)
    left = [(pod, how) for pod, how in present if pod["metadata"]["uid"] in progress.pods]
    if left and not is_late:
        await _evict_next(kube, left, is_unreachable, progress)
    staying = [pod for pod in listed if pod["metadata"]["uid"] not in progress.pods]
    return staying, sorted(pod_name(pod) for pod, _ in left)


def _take_in(present: set[str], progress: DrainProgress) -> None:
    """Decides whether the pods that have come since the last time are to leave too."""
    now = time.monotonic()
    is_last = progress.was_blocked and not progress.is_ending and present.isdisjoint(progress.pods)
    if not progress.sweeps or is_last or (progress.is_blocked and now >= progress.next_sweep):
        progress.pods |= present
        progress.is_ending |= is_last
        progress.next_sweep = now + min(FIRST_PAUSE * 2 ** min(progress.sweeps, 10), LONGEST_PAUSE)
        progress.sweeps += 1
    progress.pods &= present


async def _evict_next(
    kube: Kube, left: list[tuple[Raw, Treatment]], is_unreachable: bool, progress: DrainProgress
) -> None:
    """Always raises, since these pods are not gone yet."""
    first = min(how.order for _, how in left)
    batch = [(pod, how) for pod, how in left if how.order == first]
    due = [pod for pod, how in batch if how.evicts and (is_unreachable or not _deleted_at(pod))]
    refusals = sorted(filter(None, await asyncio.gather(*(_evict(kube, pod, is_unreachable) for pod in due))))
    progress.is_blocked = bool(refusals)
    progress.was_blocked |= progress.is_blocked
    if refusals:
        raise NotYet("DrainBlocked", f"Cannot evict {some(refusals, separator='; ')}", 5)
    if working := sorted(pod_name(pod) for pod, how in batch if not how.evicts):
        progress.was_blocked = True
        raise NotYet("DrainBlocked", f"Waiting for pods to complete, as they ask: {some(working)}", 5)
    raise NotYet("PodsLeaving", f"Waiting for pods to stop: {some(sorted(pod_name(p) for p, _ in batch))}", 2)


def _deleted_at(pod: Raw) -> str:
    return str(pod["metadata"].get("deletionTimestamp") or "")


def _is_long_deleted(pod: Raw) -> bool:
    return bool(due := _deleted_at(pod)) and clock.now() - UNREACHABLE_GRACE > datetime.fromisoformat(due)


async def _evict(kube: Kube, pod: Raw, is_unreachable: bool) -> str:
    """Gives the reason if the pod may not go now."""
    meta = pod["metadata"]
    options: Raw = {"preconditions": {"uid": meta["uid"]}}
    if is_unreachable:
        options["gracePeriodSeconds"] = int(UNREACHABLE_GRACE.total_seconds())
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": meta["name"]}}
    path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}/eviction"
    try:
        await kube.write("POST", path, eviction | {"deleteOptions": options})
    except ApiError as error:
        if error.status not in (404, 409):  # else it is gone, or its name is another pod's
            causes = [each["message"] for each in error.details.get("causes") or [] if each.get("message")]
            return f"pod {pod_name(pod)}: {' '.join(causes) or error}"
    return ""
