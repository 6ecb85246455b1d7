"""Creates, adopts and deletes the Machines of a set, under either API."""

import asyncio
from collections import Counter

from engine.apis.cluster_v1beta1 import templates as capi_templates
from engine.apis.kind import reference
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, FAMILIES, MACHINES
from engine.apis.machine_v1beta1 import templates as mapi_templates
from engine.clients.kube import ApiError
from engine.cluster.machine_list import list_machines
from engine.cluster.pairs import Pair, read_owner, read_pair
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.preconditions import confirm_cluster_not_paused, fresh_nodes, our_machine, our_set
from engine.effects.registry import handles
from statecharts.model.effects import AdoptMachine, CreateInfra, CreateMachine, ScaleDown
from statecharts.model.pairing import FIRST_AUTHORITY, has_no_authority_yet, object_in
from statecharts.model.views import MachineView, Ref
from statecharts.policies.membership import is_member, is_owned
from statecharts.policies.scaling import can_create, victims


@handles(CreateMachine)
async def create_machine(context: Context, effect: CreateMachine, memory: Memory) -> Done:
    context.creating[effect.machine_set.name] += 1
    try:
        found = await our_set(context, effect.machine_set)
        view = found.view
        kind = MACHINES if view.api == "MachineAPI" else CAPI_MACHINES
        if memory.attempts > 1 and await context.cluster.fresh(kind, Ref(effect.name)):
            return Done()
        if view.replicas < effect.replicas:
            raise Declined(f"the set now wants {view.replicas} replicas")
        if not can_create(view, context.cluster.fleet.sources.api_is_missing(CAPI_MACHINES.name)):
            raise Declined(view.invalid or "its template cannot be used just now")
        # The core does not wait where there is no Cluster API, but one may come.
        if has_no_authority_yet(view):
            raise NotYet("AuthorityUnnamed", f"Waiting for {FIRST_AUTHORITY}", 1, is_routine=True)
        templates = mapi_templates if view.api == "MachineAPI" else capi_templates
        machine_set = found.kind.to_first_version(found.raw)
        await context.cluster.create(kind, templates.new_machine(machine_set, view, effect.name))
        return Done()
    finally:
        context.creating -= Counter([effect.machine_set.name])


@handles(CreateInfra)
async def create_infra(context: Context, effect: CreateInfra, memory: Memory) -> Done:
    async with context.cluster.editing(MACHINES, effect.machine.name):
        found = await our_machine(context, effect.machine)
        view = found.view
        if found.infra or view.mirror or view.provider_id or view.deleted:
            raise Declined("it needs no AWSMachine from its set")
        owner = await read_owner(context.cluster, view)
        if owner is None or owner.infra is None:
            raise Declined("its set, or that set's template, is gone")
        await context.cluster.create(AWS_MACHINES, capi_templates.new_aws_machine(owner.infra, view))
    return Done()


@handles(AdoptMachine)
async def adopt_machine(context: Context, effect: AdoptMachine, memory: Memory) -> Done:
    machine_set = (await our_set(context, effect.machine_set)).view
    async with context.cluster.editing(MACHINES, effect.machine.name):
        found = await read_pair(context.cluster, FAMILIES["Machine"], effect.machine)
        if found is None or is_owned(found.view) or not is_member(found.view, machine_set):
            raise Declined(f"Machine {effect.machine.name} is no longer free to adopt")
        # The authoritative object, if the set has one under that API: sync then does the other.
        owner = object_in(machine_set, found.view.api) or machine_set
        side = 0 if owner.api == "MachineAPI" else 1
        raw = (found.mapi, found.capi)[side]
        assert raw is not None
        present = raw["metadata"].get("ownerReferences") or []
        others = [other for other in present if other["uid"] != owner.uid and other["kind"] != "Cluster"]
        owners = [*others, reference(FAMILIES["MachineSet"][side], owner)]
        await context.cluster.patch(found.family[side], raw, {"metadata": {"ownerReferences": owners}})
    return Done()


@handles(ScaleDown)
async def scale_down(context: Context, effect: ScaleDown, memory: Memory) -> Done:
    """Chooses again from a fresh list: the autoscaler marks its victim just before it lowers the count."""
    machine_set = (await our_set(context, effect.machine_set)).view
    await confirm_cluster_not_paused(context, machine_set)
    machines = await list_machines(context.cluster)
    pairs = machines.complete_under(machine_set.api, where=lambda view: is_member(view, machine_set))
    listed = {pair.view.uid: pair for pair in pairs}
    nodes_matter = machine_set.api == "ClusterAPI" or any(pair.view.node is None for pair in pairs)
    nodes = await fresh_nodes(context) if machine_set.replicas and nodes_matter else []
    chosen = victims((pair.view for pair in listed.values()), machine_set, nodes)
    confirmed = [view for view in chosen if Ref(view.name, view.uid) in effect.victims]
    if not confirmed:
        raise Declined("a fresh list shows other Machines to remove, or none")
    await delete_machines(context, [listed[view.uid] for view in confirmed])
    return Done(f"Deleted {', '.join(view.name for view in confirmed)}")


async def delete_machines(context: Context, machines: list[Pair[MachineView]]) -> None:
    """Each only if it is still as it was read."""
    for view in {found.view.cluster_name: found.view for found in machines}.values():
        await confirm_cluster_not_paused(context, view)

    async def delete(found: Pair[MachineView]) -> None:
        # If it goes with its mirror set, its Machine API object is deleted already.
        if found.view.deleted and found.capi:
            await context.cluster.delete(CAPI_MACHINES, found.capi)
        else:
            await context.cluster.delete(found.kind, found.raw)

    for error in await asyncio.gather(*map(delete, machines), return_exceptions=True):
        if error and not (isinstance(error, ApiError) and error.object_is_absent):
            raise error
