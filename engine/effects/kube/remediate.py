"""Deletes a health check's unhealthy Machines, or hands them to another remediator."""

import asyncio
from dataclasses import dataclass

from engine import clock
from engine.apis.kinds import HEALTH_CHECKS, MACHINES
from engine.apis.machine_v1beta1.health_checks import health_check_view
from engine.clients.kube import ApiError
from engine.cluster.machine_list import list_machines
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.kube.scaling import delete_machines
from engine.effects.preconditions import fresh_nodes
from engine.effects.registry import handles
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import DelegateRemediation, Remediate
from statecharts.model.records import MachineRemediated
from statecharts.model.views import HealthCheckView, MachineView, NodeView, Ref, Template
from statecharts.policies import health


@dataclass(frozen=True)
class Target:
    pair: Pair[MachineView]
    view: MachineView
    found: health.Assessment


@handles(Remediate)
async def remediate(context: Context, effect: Remediate, memory: Memory) -> Done:
    check, targets = await _assess_afresh(context, effect.check)
    due = [] if check.template else _due(check, targets, effect.victims)
    if not due:
        raise Declined("fresh reads show nothing that may be remediated")

    async def delete(target: Target) -> None:
        await delete_machines(context, [target.pair])
        machine, reason = health.targeted_object(target.view), target.found.reason
        context.report(
            MachineRemediated(entity=memory.entity, cause=memory.request, machine=machine, reason=reason)
        )

    for error in await asyncio.gather(*map(delete, due), return_exceptions=True):
        if error:
            raise error
    return Done("; ".join(f"Deleted Machine {each.view.name}: {each.found.reason}" for each in due))


@handles(DelegateRemediation)
async def delegate_remediation(context: Context, effect: DelegateRemediation, memory: Memory) -> Done:
    kube = context.cluster.kube
    check, targets = await _assess_afresh(context, effect.check)
    if (ref := check.template) is None:
        raise Declined("the check has no remediationTemplate now")
    kind = ref.kind.removesuffix("Template")
    templates, objects = [await _collection(context, ref, each, check.namespace) for each in (ref.kind, kind)]
    existing = {each["metadata"]["name"]: each for each in await kube.list_all(objects)}
    for each in targets:
        over = existing.get(each.view.name) if each.found.health == "Healthy" else None
        if over and not over["metadata"].get("deletionTimestamp"):
            await kube.delete(f"{objects}/{each.view.name}", over)
    due = _due(check, targets, effect.victims)
    new = [each for each in due if each.view.name not in existing]
    for each in new:
        template = await kube.get(f"{templates}/{ref.name}")
        if template is None:
            raise NotYet("TemplateMissing", f"remediationTemplate: there is no {ref.kind} {ref.name}")
        body = (template.get("spec") or {}).get("template") or {}
        owner = {
            "apiVersion": MACHINES.api_version,
            "kind": "Machine",
            "name": each.view.name,
            "uid": health.targeted_object(each.view).uid,
        }
        given = {
            key: value
            for key, value in (body.get("metadata") or {}).items()
            if key in ("labels", "annotations")
        }
        metadata = given | {"name": each.view.name, "ownerReferences": [owner]}
        await kube.write(
            "POST", objects, body | {"apiVersion": ref.api_version, "kind": kind, "metadata": metadata}
        )
    if len(due) < len(effect.victims):
        raise Declined("fresh reads show fewer Machines that may be remediated")
    return Done("; ".join(f"Made a {kind} for Machine {each.view.name}: {each.found.reason}" for each in new))


async def _assess_afresh(context: Context, ref: Ref) -> tuple[HealthCheckView, list[Target]]:
    raw = await context.cluster.fresh(HEALTH_CHECKS, ref)
    if raw is None or (check := health_check_view(raw)).paused or check.deleted:
        raise Declined(f"MachineHealthCheck {ref.name} is gone or paused")
    nodes = {each.name: each for each in await fresh_nodes(context)}
    listed = await list_machines(context.cluster)
    machines = listed.complete_under("MachineAPI", where=lambda view: health.is_target(check, view))
    # A Node that has just registered, or could not be linked, is not in its Machine's status.
    by_instance: dict[str, list[NodeView]] = {}
    for each in nodes.values():
        by_instance.setdefault(instance_in(each.provider_id) or each.name, []).append(each)
    targets, now = [], clock.now()
    for machine in machines:
        view = machine.view
        node = nodes.get(view.node.name) if view.node else None
        if node and node.provider_id and instance_in(node.provider_id) != view.named_instance:
            node = None  # its name has passed to another instance
        node = node or health.healthiest_node(by_instance.get(view.named_instance, []))
        targets.append(Target(machine, view, health.assess(check, view, node, None, now)))
    return check, targets


def _due(check: HealthCheckView, targets: list[Target], victims: tuple[Ref, ...]) -> list[Target]:
    healthy = sum(target.found.health == "Healthy" for target in targets)
    if health.remediations_allowed(check, len(targets), healthy) < 0:
        return []
    return [
        each
        for each in targets
        if each.found.health == "Unhealthy" and Ref(each.view.name, each.view.uid) in victims
        if health.may_remediate(check, each.view)
    ]


async def _collection(context: Context, ref: Template, kind: str, namespace: str) -> str:
    root = f"/apis/{ref.api_version}"
    try:
        served = (await context.cluster.kube.request("GET", root)).get("resources", [])
    except ApiError as error:
        if error.status != 404:
            raise
        served = []
    for each in served:
        if each["kind"] == kind and "/" not in each["name"]:
            return f"{root}/namespaces/{namespace}/{each['name']}"
    raise NotYet("TemplateMissing", f"remediationTemplate: the cluster has no {kind} in {ref.api_version}")
