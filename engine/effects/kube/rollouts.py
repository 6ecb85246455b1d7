"""The steps of a rollout. Each works it out again from fresh reads, and does only what still holds."""

import asyncio
from collections.abc import Awaitable, Iterable

from engine.apis.cluster_v1beta1 import templates as capi_templates
from engine.apis.kind import reference
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, FAMILIES, MACHINES, NODES, SETS
from engine.apis.machine_v1beta1 import templates as mapi_templates
from engine.clients.kube import Raw
from engine.cluster.machine_list import list_machines
from engine.cluster.pairs import Pair, read_pair
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.kube.drain_rules import pod_name
from engine.effects.kube.scaling import delete_machines
from engine.effects.preconditions import confirm_cluster_not_paused, our_machine
from engine.effects.registry import handles
from projections.wording import some
from statecharts.model import effects as e
from statecharts.model import names
from statecharts.model.pairing import may_act_on, object_in
from statecharts.model.records import PodsSeen
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies.rollout_machines import (
    RolloutMachine,
    asks_not_to_be_disrupted,
    replacement_annotations,
    replacement_labels,
    withheld_labels,
)
from statecharts.policies.rollout_scope import RolloutScope, is_involved

DELETE_MARKS = {"MachineAPI": names.DELETE_ANNOTATIONS[0], "ClusterAPI": names.CAPI_DELETE_ANNOTATION}


class FreshRollout(RolloutScope):
    """The set and its Machines as they are now, with the objects to write to."""

    def __init__(self, context: Context, found: Pair[SetView], machines: list[Pair[MachineView]]) -> None:
        super().__init__(context.cluster.fleet, found.view, (each.view for each in machines))
        self.machine_set = found
        self.objects = {each.view.name: each for each in machines}


@handles(e.CreateReplacements)
async def create_replacements(context: Context, effect: e.CreateReplacements, memory: Memory) -> Done:
    fresh = await _read(context, effect.machine_set, look_at=[each.old for each in effect.replacements])
    _confirm_it_may_proceed(fresh)
    wanted = [each.new.name for each in fresh.to_create if each in effect.replacements]
    if not wanted:
        raise Declined("fresh reads show no need for these replacements")
    view, is_capi = fresh.view, fresh.view.api == "ClusterAPI"
    machine_set = fresh.machine_set.kind.to_first_version(fresh.machine_set.raw)

    async def create(name: str) -> None:
        machine = (capi_templates if is_capi else mapi_templates).new_machine(machine_set, view, name)
        meta = machine["metadata"]
        meta["annotations"] = meta["annotations"] | replacement_annotations(view)
        meta["labels"] = replacement_labels(view)
        if given := _node_labels(machine["spec"], view):  # a conversion would make them the Machine's labels
            own = machine["spec"]["metadata"]
            kept = {key: value for key, value in own["labels"].items() if key not in given}
            machine["spec"] = machine["spec"] | {"metadata": own | {"labels": kept}}
        del meta["ownerReferences"]  # with one, the cluster autoscaler would take it for a replica
        await context.cluster.create(CAPI_MACHINES if is_capi else MACHINES, machine)

    await _all(map(create, wanted))
    return Done(f"Created {some(wanted)} from the current template")


def _node_labels(spec: Raw, of: SetView) -> dict[str, str]:
    """Those of the withheld labels that a template gives its Nodes too."""
    labels = (spec.get("metadata") or {}).get("labels") or {}
    return {key: labels[key] for key in withheld_labels(of) if key in labels}


@handles(e.CreateReplacementInfra)
async def create_infra(context: Context, effect: e.CreateReplacementInfra, memory: Memory) -> Done:
    template = (await _read_set(context, effect.machine_set)).infra
    if template is None:
        raise Declined("the set's AWSMachineTemplate is gone")

    async def create(ref: Ref) -> None:
        found = await our_machine(context, ref)
        view = found.view
        if view.replacement_for and not (found.infra or view.mirror or view.provider_id or view.deleted):
            await context.cluster.create(AWS_MACHINES, capi_templates.new_aws_machine(template, view))

    await _all(map(create, effect.machines))
    return Done()


@handles(e.SwapMachines)
async def swap_machines(context: Context, effect: e.SwapMachines, memory: Memory) -> Done:
    async with context.cluster.editing(SETS, effect.machine_set.name):  # a mark must last until its swap ends
        return await _swap(context, effect)


async def _swap(context: Context, effect: e.SwapMachines) -> Done:
    involved = [ref for each in effect.replacements for ref in (each.new, each.old)]
    fresh = await _read(context, effect.machine_set, look_at=involved)
    _confirm_it_may_proceed(fresh)
    pairs = [(new, old) for new, old in fresh.pairs if e.Replacement(new.ref, old.ref) in effect.replacements]
    # The set cannot tell one mark from another, so there may be none besides those of these swaps.
    others = [old for _, old in fresh.pairs if old.is_marked and old not in (each for _, each in pairs)]
    if not pairs or others or fresh.stale_marks:
        raise Declined("fresh reads show other Machines to swap, or none")
    await _all(_mark(context, fresh.objects[old.name], new.name) for new, old in pairs)
    for _, old in (each for each in pairs if each[1].view.api != fresh.view.api):
        found = await read_pair(context.cluster, FAMILIES["Machine"], old.ref, whole=True)
        seen = found and object_in(found.view, fresh.view.api)
        if not seen or not any(seen.annotations.get(key) for key in names.DELETE_ANNOTATIONS):
            raise NotYet("MarkNotMirrored", f"Waiting for the mark on {old.name} to be mirrored", 2, True)
    await _all(_let_in(context, fresh, new, old) for new, old in pairs)
    return Done(some([f"{new.name} replaces {old.name}" for new, old in pairs], separator="; "))


async def _mark(context: Context, old: Pair[MachineView], replacement: str) -> None:
    marks = {names.REPLACED_BY_ANNOTATION: replacement}
    if not any(old.view.annotations.get(key) for key in names.DELETE_ANNOTATIONS):
        marks[DELETE_MARKS[old.view.api]] = names.OUR_DELETE_MARK
    if not marks.items() <= old.view.annotations.items():
        await context.cluster.patch(old.kind, old.raw, {"metadata": {"annotations": marks}})


async def _let_in(context: Context, fresh: FreshRollout, new: RolloutMachine, old: RolloutMachine) -> None:
    found = fresh.objects[new.name]
    sides = filter(None, (fresh.view, object_in(fresh.view, new.view.api)))
    labels = {key: side.template_labels[key] for side in sides for key in withheld_labels(side)}
    changes: Raw = {"labels": labels, "annotations": {names.REPLACES_ANNOTATION: old.name}}
    if owner := object_in(fresh.view, new.view.api):  # in the same write, so that it cannot outlive the set
        changes["ownerReferences"] = [reference(SETS if owner.api == "MachineAPI" else CAPI_SETS, owner)]
    patch: Raw = {"metadata": changes}
    template = fresh.machine_set.raw["spec"]["template"]
    if new.view.api == "MachineAPI" and (for_node := _node_labels(template["spec"], fresh.view)):
        patch["spec"] = {"metadata": {"labels": for_node}}
    await context.cluster.patch(found.kind, found.raw, patch)


@handles(e.UnmarkMachines)
async def unmark_machines(context: Context, effect: e.UnmarkMachines, memory: Memory) -> Done:
    """Not while a Machine is on its way into the set, which may then have one too many after all."""
    async with context.cluster.editing(SETS, effect.machine_set.name):
        if context.creating[effect.machine_set.name]:
            raise NotYet("MachinesComing", "Waiting for the set's new Machines to be created", 1, True)
        fresh = await _read(context, effect.machine_set)
        for each in fresh.stale_marks:
            if each.ref in effect.machines and may_act_on(each.view):
                await _unmark(context, fresh.objects[each.name])
    return Done()


async def _unmark(context: Context, found: Pair[MachineView]) -> None:
    present: Raw = found.raw["metadata"]["annotations"]
    keys = [key for key in DELETE_MARKS.values() if present.get(key) == names.OUR_DELETE_MARK]
    removal = dict.fromkeys([names.REPLACED_BY_ANNOTATION, *keys])
    await context.cluster.patch(found.kind, found.raw, {"metadata": {"annotations": removal}})


@handles(e.DeleteReplacements)
async def delete_replacements(context: Context, effect: e.DeleteReplacements, memory: Memory) -> Done:
    if effect.machine_set.uid:
        fresh = await _read(context, effect.machine_set)
        needless = [] if fresh.is_unknown else [fresh.objects[each.name] for each in fresh.needless]
    else:
        needless = await _without_a_set(context, effect)
    found = [each for each in needless if Ref(each.view.name, each.view.uid) in effect.machines]
    if not found or not all(may_act_on(each.view) for each in found):
        raise Declined("fresh reads show that the rollout may still need them")
    await delete_machines(context, found)
    return Done(f"Deleted {some([each.view.name for each in found])}, which the rollout no longer needs")


async def _without_a_set(context: Context, effect: e.DeleteReplacements) -> list[Pair[MachineView]]:
    found = await read_pair(context.cluster, FAMILIES["MachineSet"], effect.machine_set, whole=True)
    if found and not found.view.deleted:
        return []
    machines = [await our_machine(context, each) for each in effect.machines]
    left = (each for each in machines if names.REPLACES_ANNOTATION not in each.view.annotations)
    return [each for each in left if each.view.replacement_for == effect.machine_set.name]


@handles(e.InspectPods)
async def inspect_pods(context: Context, effect: e.InspectPods, memory: Memory) -> Done:
    fleet = context.cluster.fleet
    for machine in (each for ref in effect.machines for each in fleet.machines.find(("uid", ref.uid))):
        await _holding_pods(context, machine.id, machine.node.name if machine.node else "")
    return Done()


@handles(e.CompleteRollout)
async def complete_rollout(context: Context, effect: e.CompleteRollout, memory: Memory) -> Done:
    fresh = await _read(context, effect.machine_set)
    if fresh.settings.request != effect.request or fresh.is_unknown or fresh.due or fresh.in_flight:
        raise Declined("fresh reads show that the rollout is not complete")
    found, done = fresh.machine_set, {names.ROLLOUT_DONE_ANNOTATION: effect.request}
    await context.cluster.patch(found.kind, found.raw, {"metadata": {"annotations": done}})
    return Done("The rollout is aborted" if fresh.settings.is_aborted else "The rollout is complete")


async def _read_set(context: Context, ref: Ref) -> Pair[SetView]:
    found = await read_pair(context.cluster, FAMILIES["MachineSet"], ref)
    if found is None or found.view.deleted or found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"MachineSet {ref.name} is gone, paused or migrating")
    await confirm_cluster_not_paused(context, found.view)
    return found


async def _read(context: Context, ref: Ref, look_at: Iterable[Ref] = ()) -> FreshRollout:
    """The Nodes and pods of the Machines `look_at` are read too. The other Nodes are as last watched."""
    listed = await list_machines(context.cluster)
    found = await _read_set(context, ref)
    machines = listed.complete_under(found.view.api, where=lambda view: is_involved(view, found.view))
    fresh, wanted = FreshRollout(context, found, machines), set(look_at)

    async def look(machine: RolloutMachine) -> None:
        link = machine.view.node or (machine.node and Ref(machine.node.name, machine.node.uid))
        raw = link and await context.cluster.fresh(NODES, link)
        machine.node = context.cluster.view_of(NODES, raw) if raw else None
        if machine.node and machine.scope and not machine.view.replacement_for:
            machine.holding_pods = await _holding_pods(context, machine.scope.machine.id, machine.node.name)

    await _all(look(each) for each in fresh.machines if each.ref in wanted)
    return fresh


async def _holding_pods(context: Context, entity: str, node: str) -> tuple[str, ...]:
    kube = context.cluster.kube
    pods = await kube.list_all("/api/v1/pods", fieldSelector=f"spec.nodeName={node}") if node else []
    found = tuple(sorted(pod_name(each) for each in pods if _holds(each)))[:5]
    context.report(PodsSeen(entity=entity, pods=found))
    return found


def _holds(pod: Raw) -> bool:
    meta = pod["metadata"]
    is_over = (pod.get("status") or {}).get("phase") in ("Succeeded", "Failed") or meta.get(
        "deletionTimestamp"
    )
    return not is_over and asks_not_to_be_disrupted(meta.get("annotations") or {})


def _confirm_it_may_proceed(fresh: FreshRollout) -> None:
    if not fresh.may_proceed:
        raise Declined(fresh.obstacle or "the rollout is paused or stalled")


async def _all(steps: Iterable[Awaitable[None]]) -> None:
    """Lets each end before it raises, so that none is still on its way at the next attempt."""
    for error in await asyncio.gather(*steps, return_exceptions=True):
        if error:
            raise error
