"""Drains a Node: reads it and its pods afresh, and does what `drain_steps.next_step` says."""

import asyncio
from datetime import timedelta

from msgspec.structs import replace

from engine import clock
from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import CAPI_CLUSTERS, MACHINES, NODES
from engine.clients.kube import ApiError, Kube, Raw
from engine.effects.context import Context, Declined, Done, DrainMemory, NotYet, handles
from engine.effects.kube.cluster_api_drain import timeout_start, wait_for_detach
from engine.effects.preconditions import deleting_machine, node_of
from engine.effects.writes import annotate
from engine.sources.pod_lists import PODS, list_into, read_drain_rules
from projections.status.events import GAVE_UP
from projections.wording import moment, some
from statecharts.model.drain_surveys import DrainStep
from statecharts.model.effects import Drain
from statecharts.model.names import CONTROL_PLANE_LABELS, DRAINED_ANNOTATION
from statecharts.model.pods import Pod, Workloads
from statecharts.model.records import DrainSurveyed
from statecharts.model.views import MachineView, NodeView
from statecharts.policies.drain_plan import UNREACHABLE_GRACE, survey_drain
from statecharts.policies.drain_steps import after_refusal, next_step
from statecharts.policies.node_drain import drained_nodes

MOST_PODS_LOGGED = 500  # the survey of more could outgrow a message of the log


@handles(Drain)
async def drain(context: Context, effect: Drain) -> Done:
    view = (await deleting_machine(context, effect.machine)).view
    if view.pre_drain:
        raise Declined(f"the preDrain hook {view.pre_drain[0].name} holds it")
    if (found := await node_of(context, effect.node, view)) is None:
        return Done()
    raw, node = found
    step, pods = await _read_and_decide(context, view, node)
    if step.name == "Cordon":
        await _cordon(context, raw, node, drained_nodes(view))
        context.memory.drain = DrainMemory()
        step, pods = await _read_and_decide(context, view, replace(node, cordoned=True))

    chosen = [pod for pod in pods if pod.uid in step.pods]
    names = some(sorted(f"{pod.namespace}/{pod.name}" for pod in chosen))
    if step.name == "Evict":
        evictions = [_evict(context.cluster.kube, pod, node.is_unreachable) for pod in chosen]
        if refusals := sorted(filter(None, await asyncio.gather(*evictions))):
            context.memory.drain.progress = after_refusal(step.progress)
            raise _blocked(view, f"Cannot evict {some(refusals, separator='; ')}")
    if step.name in ("Evict", "AwaitStop"):
        raise NotYet("PodsLeaving", f"Waiting for pods to stop: {names}", 2)
    if step.name == "AwaitCompletion":
        raise _blocked(view, f"Waiting for pods to complete, as they ask: {names}")
    if step.name == "AwaitVolumes":
        await wait_for_detach(context, view, raw, [pod for pod in pods if pod not in chosen])

    async with context.cluster.editing(MACHINES, view.name):
        machine = await deleting_machine(context, effect.machine, to_write=True)
        receipt = ",".join(dict.fromkeys([*drained_nodes(machine.view), node.uid]))
        await annotate(context, machine, {DRAINED_ANNOTATION: receipt})
    if chosen:
        return Done(f"{GAVE_UP} Node {node.name} after nodeDrainTimeout, with {names} on it")
    return Done(f"Drained Node {node.name}")


async def _read_and_decide(
    context: Context, view: MachineView, node: NodeView
) -> tuple[DrainStep, list[Pod]]:
    """No budget is read, since the API server answers each eviction itself."""
    memory = context.memory
    found, kept = Workloads(), memory.drain
    if node.cordoned:  # until then, more pods may come
        if view.api == "ClusterAPI" and not view.drain_started:
            view = replace(view, drain_started=await timeout_start(context, view, "nodeDrainStartTime"))
        await list_into(context.cluster.kube, found, "Pod", PODS, f"spec.nodeName={node.name}")
        if cluster := context.cluster.cached(CAPI_CLUSTERS, view.cluster_name):
            found.cluster_labels[view.cluster_name] = cluster["metadata"].get("labels") or {}
        await read_drain_rules(context.cluster.kube, found, {node.name: view})
        if found.unreadable:
            raise _blocked(view, found.unreadable[0])
    survey = survey_drain(found, node, view, clock.now())
    step = next_step(kept.progress, survey)
    gist = step.name, step.pods if step.name == "Evict" else ()
    if gist != kept.logged and 0 < len(survey.pods) <= MOST_PODS_LOGGED:
        context.report(
            DrainSurveyed(entity=memory.entity, cause=memory.request, progress=kept.progress, survey=survey)
        )
    kept.progress, kept.logged = step.progress, gist
    return step, found.all_on(node.name)


def _blocked(view: MachineView, message: str) -> NotYet:
    if view.drain_timeout and view.drain_started:
        end = moment(view.drain_started + timedelta(seconds=view.drain_timeout))
        warning = f"At {end} its nodeDrainTimeout is up, and the instance is terminated all the same"
        message = f"{message.rstrip('.')}. {warning}"
    return NotYet("DrainBlocked", message, 5)


async def _cordon(context: Context, raw: Raw, node: NodeView, own: list[str]) -> None:
    """`own` has the UIDs of the Machine's other Nodes, which stay cordoned."""
    labels = raw["metadata"].get("labels") or {}  # the view of a Node that is set aside has none
    if labels.keys().isdisjoint(CONTROL_PLANE_LABELS):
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


async def _evict(kube: Kube, pod: Pod, is_unreachable: bool) -> str:
    """Gives the reason if the pod may not go now."""
    options: Raw = {"preconditions": {"uid": pod.uid}}
    if is_unreachable:
        options["gracePeriodSeconds"] = int(UNREACHABLE_GRACE.total_seconds())
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": pod.name}}
    path = f"/api/v1/namespaces/{pod.namespace}/pods/{pod.name}/eviction"
    try:
        await kube.write("POST", path, eviction | {"deleteOptions": options})
    except ApiError as error:
        if error.status not in (404, 409):  # else it is gone, or its name is another pod's
            causes = [cause["message"] for cause in error.details.get("causes") or [] if cause.get("message")]
            return f"pod {pod.namespace}/{pod.name}: {' '.join(causes) or error}"
    return ""
