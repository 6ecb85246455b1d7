"""Deletes a Machine that is unhealthy or has had a spot warning, or hands it to another remediator."""

from dataclasses import dataclass

from engine import clock
from engine.apis.kinds import HEALTH_CHECKS, MACHINES
from engine.apis.machine_v1beta1.health_checks import health_check_view
from engine.clients.kube import ignoring
from engine.cluster.machine_list import list_machines
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.preconditions import fresh_nodes, our_machine, ownership_check
from engine.effects.writes import all_of, delete_machines
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import DelegateRemediation, Evacuate, Remediate
from statecharts.model.records import MachineRemediated
from statecharts.model.views import HealthCheckView, MachineView, NodeView, Ref, Template
from statecharts.policies import health
from statecharts.state.index import Store


@dataclass(frozen=True)
class Target:
    pair: Pair[MachineView]
    view: MachineView
    found: health.Assessment


@handles(Remediate)
async def remediate(context: Context, effect: Remediate) -> Done:
    check, targets = await _assess_afresh(context, effect.check)
    due = [] if check.template else _due(check, targets, effect.victims)
    if not due:
        raise Declined("fresh reads show nothing that may be remediated")
    entity, cause = context.memory.entity, context.memory.request

    async def delete(target: Target) -> None:
        await delete_machines(context, [target.pair])
        machine, reason = health.targeted_object(target.view), target.found.reason
        context.report(MachineRemediated(entity=entity, cause=cause, machine=machine, reason=reason))

    await all_of(map(delete, due))
    return Done("; ".join(f"Deleted Machine {target.view.name}: {target.found.reason}" for target in due))


@handles(DelegateRemediation)
async def delegate_remediation(context: Context, effect: DelegateRemediation) -> Done:
    kube = context.cluster.kube
    check, targets = await _assess_afresh(context, effect.check)
    if (ref := check.template) is None:
        raise Declined("the check has no remediationTemplate now")
    kind = ref.kind.removesuffix("Template")
    templates = await _collection(context, ref, ref.kind, check.namespace)
    objects = await _collection(context, ref, kind, check.namespace)
    existing = {raw["metadata"]["name"]: raw for raw in await kube.list_all(objects)}
    for target in targets:
        request = existing.get(target.view.name)
        if request and target.found.health == "Healthy" and not request["metadata"].get("deletionTimestamp"):
            await kube.delete(f"{objects}/{target.view.name}", request)
    due = _due(check, targets, effect.victims)
    new = [target for target in due if target.view.name not in existing]
    for target in new:
        template = await kube.get(f"{templates}/{ref.name}")
        if template is None:
            raise NotYet("TemplateMissing", f"remediationTemplate: there is no {ref.kind} {ref.name}")
        body = (template.get("spec") or {}).get("template") or {}
        owner = {
            "apiVersion": MACHINES.api_version,
            "kind": "Machine",
            "name": target.view.name,
            "uid": health.targeted_object(target.view).uid,
        }
        given = body.get("metadata") or {}
        metadata = {key: given[key] for key in ("labels", "annotations") if key in given}
        metadata |= {"name": target.view.name, "ownerReferences": [owner]}
        body = body | {"apiVersion": ref.api_version, "kind": kind, "metadata": metadata}
        await kube.write("POST", objects, body)
    if len(due) < len(effect.victims):
        raise Declined("fresh reads show fewer Machines that may be remediated")
    notes = [f"Made a {kind} for Machine {target.view.name}: {target.found.reason}" for target in new]
    return Done("; ".join(notes))


@handles(Evacuate)
async def evacuate(context: Context, effect: Evacuate) -> Done:
    """After a spot warning, so that its Node is drained and its set replaces it."""
    (ref,) = effect.victims
    found = await our_machine(context, ref)
    belongs = await ownership_check(context)
    view, id = found.view, found.view.named_instance
    instance = await context.lookups.with_id(effect.access, id) if id else None
    is_on_spot = instance is not None and instance.spot and belongs(instance, view)
    if not is_on_spot or view.is_control_plane or view.deleted:
        raise Declined(f"Machine {view.name} is no living worker on a spot instance")
    await delete_machines(context, [found])
    return Done(f"Deleted Machine {view.name}: AWS is taking its spot instance back")


async def _assess_afresh(context: Context, ref: Ref) -> tuple[HealthCheckView, list[Target]]:
    raw = await context.cluster.fresh(HEALTH_CHECKS, ref)
    if raw is None or (check := health_check_view(raw)).paused or check.deleted:
        raise Declined(f"MachineHealthCheck {ref.name} is gone or paused")
    nodes = Store[NodeView](lambda node: [("instance", instance_in(node.provider_id) or node.name)])
    for node in await fresh_nodes(context):
        nodes.put(node.name, node)
    listed = await list_machines(context.cluster)
    machines = listed.complete_under("MachineAPI", where=lambda view: health.is_target(check, view))
    targets, now = [], clock.now()
    for machine in machines:
        view, link = machine.view, machine.view.node
        namesake = nodes.get(link.name) if link else None
        if namesake and not set(namesake.ips).isdisjoint(view.addresses_of("InternalIP")):
            link = Ref(namesake.name, namesake.uid)  # its host may have registered again since it was linked
        own = health.node_to_assess(nodes, link, view.named_instance)
        targets.append(Target(machine, view, health.assess(check, view, own, None, now)))
    return check, targets


def _due(check: HealthCheckView, targets: list[Target], victims: tuple[Ref, ...]) -> list[Target]:
    healthy = sum(target.found.health == "Healthy" for target in targets)
    if health.remediations_allowed(check, len(targets), healthy) < 0:
        return []
    return [
        target
        for target in targets
        if target.found.health == "Unhealthy" and Ref(target.view.name, target.view.uid) in victims
        if health.may_remediate(check, target.view)
    ]


async def _collection(context: Context, ref: Template, kind: str, namespace: str) -> str:
    root = f"/apis/{ref.api_version}"
    with ignoring(404):
        for resource in (await context.cluster.kube.request("GET", root)).get("resources", []):
            if resource["kind"] == kind and "/" not in resource["name"]:
                return f"{root}/namespaces/{namespace}/{resource['name']}"
    raise NotYet("TemplateMissing", f"remediationTemplate: the cluster has no {kind} in {ref.api_version}")
