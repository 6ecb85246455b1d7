"""Cordons a Node and evicts its pods. Nothing is ever deleted past a PodDisruptionBudget."""

import asyncio
from datetime import datetime, timedelta

from engine import clock
from engine.clients.kube import ApiError, Kube, Raw
from engine.effects.checks import deleting_machine, node_of
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.sources.kinds import MACHINES, NODES
from engine.sources.views.nodes import node_view
from statecharts.effects import Drain
from statecharts.names import CONTROL_PLANE_LABELS, DRAINED_ANNOTATION, MIRROR_POD_ANNOTATION
from statecharts.views import NodeView

UNREACHABLE_GRACE = timedelta(seconds=1)  # no kubelet is there to confirm that a pod has stopped
MOST_NAMED = 5


async def drain(context: Context, effect: Drain, memory: Memory) -> Done:
    view = (await deleting_machine(context, effect.machine)).view
    if view.pre_drain:
        raise Declined(f"the preDrain hook {view.pre_drain[0].name} holds it")
    if (found := await node_of(context, effect.node, view)) is None:
        return Done()
    raw, node = found
    if not node.cordoned:
        await _cordon(context, raw, node)
    await _empty(context.cluster.kube, node)
    async with context.cluster.editing(MACHINES, view.name):
        machine = await deleting_machine(context, effect.machine, to_write=True)
        await context.cluster.patch(
            machine.kind, machine.raw, {"metadata": {"annotations": {DRAINED_ANNOTATION: node.uid}}}
        )
    return Done(f"Drained Node {node.name}")


async def _cordon(context: Context, raw: Raw, node: NodeView) -> None:
    if not node.is_control_plane:
        await context.cluster.patch(NODES, raw, {"spec": {"unschedulable": True}})
        return
    async with context.cordoning:
        for label in CONTROL_PLANE_LABELS:
            for other in map(
                node_view,
                await context.cluster.kube.list_all(
                    NODES.path(context.cluster.namespaces), labelSelector=label
                ),
            ):
                if other.cordoned and other.name != node.name:
                    message = f"Control-plane Node {other.name} is cordoned, and only one may be at a time"
                    raise NotYet("DrainBlocked", message, 5)
        await context.cluster.patch(NODES, raw, {"spec": {"unschedulable": True}})


async def _empty(kube: Kube, node: NodeView) -> None:
    is_unreachable = node.condition("Ready").status == "Unknown"
    listed = await kube.list_all("/api/v1/pods", fieldSelector=f"spec.nodeName={node.name}")
    pods = [pod for pod in listed if await _must_leave(kube, pod, is_unreachable)]
    staying = [pod for pod in pods if is_unreachable or not pod["metadata"].get("deletionTimestamp")]
    refusals = list(
        filter(None, await asyncio.gather(*(_evict(kube, pod, is_unreachable) for pod in staying)))
    )
    if refusals:
        raise NotYet("DrainBlocked", f"Cannot evict {_some(refusals, '; ')}", 5)
    if pods:
        raise NotYet(
            "PodsLeaving", f"Waiting for pods to stop: {_some([_name(pod) for pod in pods], ', ')}", 2
        )


async def _must_leave(kube: Kube, pod: Raw, is_unreachable: bool) -> bool:
    meta = pod["metadata"]
    if MIRROR_POD_ANNOTATION in (meta.get("annotations") or {}):
        return False
    if is_unreachable and (due := meta.get("deletionTimestamp")):
        return clock.now() <= datetime.fromisoformat(due) + UNREACHABLE_GRACE
    owner: Raw = next((each for each in meta.get("ownerReferences") or [] if each.get("controller")), {})
    is_daemon = (owner.get("apiVersion"), owner.get("kind")) == ("apps/v1", "DaemonSet")
    if is_daemon and pod.get("status", {}).get("phase") not in ("Succeeded", "Failed"):
        return (
            await kube.get(f"/apis/apps/v1/namespaces/{meta['namespace']}/daemonsets/{owner['name']}") is None
        )
    return True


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
            return f"pod {_name(pod)}: {' '.join(causes) or error}"
    return ""


def _name(pod: Raw) -> str:
    return f"{pod['metadata']['namespace']}/{pod['metadata']['name']}"


def _some(items: list[str], separator: str) -> str:
    more = f" (and {len(items) - MOST_NAMED} more)" if len(items) > MOST_NAMED else ""
    return separator.join(sorted(items)[:MOST_NAMED]) + more
