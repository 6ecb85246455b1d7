"""Fresh reads with which handlers confirm a request, since watches lag and a log can be stale or forged."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from engine.apis.kinds import CAPI_CLUSTERS, FAMILIES, INFRASTRUCTURE, MACHINES, NODES
from engine.clients.aws import AwsError
from engine.clients.kube import Raw
from engine.cluster.pairs import Pair, read_owner, read_pair
from engine.effects.context import Context, Declined
from statecharts.model.aws import Access
from statecharts.model.ec2 import InstanceView
from statecharts.model.hostnames import normal
from statecharts.model.pairing import goes_with_mirror_set, is_deleted_on_one_side_only, may_act_on
from statecharts.model.views import ApiObjectView, MachineView, NodeView, Ref, SetView
from statecharts.policies import node_drain, ownership
from statecharts.policies.node_drain import Host


async def our_machine(context: Context, ref: Ref, to_write: bool = False) -> Pair[MachineView]:
    found = await read_pair(context.cluster, FAMILIES["Machine"], ref, to_write=to_write)
    if found is None:
        raise Declined(f"Machine {ref.name} is gone")
    if found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"Machine {ref.name} is not ours to act on")
    return found


@asynccontextmanager
async def locked_machine(context: Context, ref: Ref) -> AsyncIterator[Pair[MachineView]]:
    """With our other writers kept out."""
    async with context.cluster.editing(MACHINES, ref.name):
        yield await our_machine(context, ref)


async def deleting_machine(context: Context, ref: Ref, to_write: bool = False) -> Pair[MachineView]:
    found = await our_machine(context, ref, to_write)
    if not found.view.deleted or await goes_with_mirror_set_now(context, found.view):
        raise Declined(f"Machine {ref.name} is not being deleted")
    if not to_write:
        await confirm_cluster_not_paused(context, found.view)
    return found


async def confirm_cluster_not_paused(context: Context, obj: ApiObjectView) -> None:
    if obj.api != "ClusterAPI":
        return
    cluster = context.cluster
    for raw in await context.lists.get(CAPI_CLUSTERS, lambda: cluster.fresh_list_if_served(CAPI_CLUSTERS)):
        view = cluster.view_of(CAPI_CLUSTERS, raw)
        if view.name == obj.cluster_name and (view.paused or view.set_aside):
            raise Declined(f"its Cluster {view.name} is paused, or cannot be read")


async def ownership_check(context: Context) -> Callable[[InstanceView, MachineView], bool]:
    """Tells a Machine's instances. A cluster's name never changes, so the cached one will do."""
    cluster = context.cluster
    is_tried = cluster.fleet.sources.has_answered(INFRASTRUCTURE.name)
    if cluster.infrastructure is None and not is_tried:
        await cluster.fresh(INFRASTRUCTURE, Ref(INFRASTRUCTURE.only))
    own = cluster.infrastructure.cluster if cluster.infrastructure else ""

    def is_here(name: str) -> bool:
        return name == own if own else ownership.is_this_cluster(cluster.fleet, name)

    def belongs(instance: InstanceView, view: MachineView) -> bool:
        is_anothers = ownership.other_owner(cluster.fleet, instance.id, view)
        is_free = not is_anothers or ownership.was_launched_by(instance, view)
        return is_free and ownership.belongs(instance, view, is_here)

    return belongs


async def confirm_instances_ended(
    context: Context, access: Access, view: MachineView, bound: str, may_keep: bool = False
) -> set[str]:
    ids = {bound, view.named_instance, view.mirror.named_instance if view.mirror else ""} - {""}
    belongs = await ownership_check(context)
    listed = await _look_up_instances(context, access, view, ids)
    found = [instance for instance in listed if belongs(instance, view)]
    living = {instance.id for instance in found if not instance.is_ending}
    is_kept = may_keep and not living.isdisjoint((bound, view.named_instance))
    for instance in found:
        if instance.state != "terminated" and not is_kept:
            raise Declined(f"instance {instance.id} is {instance.state}")
    if view.launch and not found and not view.named_instance:
        raise Declined("a launch may have been sent, and is not resolved")
    return ids | {instance.id for instance in found}


async def _look_up_instances(
    context: Context, access: Access, view: MachineView, ids: set[str]
) -> list[InstanceView]:
    lookups = context.lookups
    try:
        found = await lookups.named(access, view.cluster, view.name) if view.cluster else []
    except AwsError as error:
        # Wrong credentials or a wrong region must not make a Machine that never launched undeletable.
        if error.denies_access and not ids and not view.launch and not view.addresses:
            return []
        raise
    for id in sorted(ids - {instance.id for instance in found}):
        found += filter(None, [await lookups.with_id(access, id)])
    if view.launch and not found:
        found += await lookups.with_token(access, view.launch.token)
    return found


async def fresh_nodes(context: Context) -> list[NodeView]:
    """All of them, since a Node may have any name. Callers of one moment share the list."""

    async def fetch(_: list[str]) -> list[NodeView]:
        found: list[NodeView] = []  # as whole objects, a large cluster's would double our memory
        await context.cluster.relist(NODES, lambda raw: found.append(context.cluster.view_of(NODES, raw)))
        return found

    return await context.nodes.get("", "", fetch)


async def goes_with_mirror_set_now(context: Context, view: MachineView | SetView) -> bool:
    if not is_deleted_on_one_side_only(view):
        return False
    owner = await read_owner(context.cluster, view) if isinstance(view, MachineView) else None
    return goes_with_mirror_set(view, owner.view if owner else None)


async def our_set(context: Context, ref: Ref) -> Pair[SetView]:
    found = await context.sets.get(ref, lambda: read_pair(context.cluster, FAMILIES["MachineSet"], ref))
    if found is None or found.view.deleted:
        raise Declined(f"MachineSet {ref.name} is deleted")
    if found.view.uid != ref.uid or not may_act_on(found.view):
        raise Declined(f"MachineSet {ref.name} is not ours to act on")
    return found


async def node_of(context: Context, ref: Ref, machine: MachineView) -> tuple[Raw, NodeView] | None:
    """None if it is gone."""
    raw = await context.cluster.fresh(NODES, ref)
    if raw is None:
        return None
    node: NodeView = context.cluster.view_of(NODES, raw)
    is_its = node_drain.is_node_of(node, Host.from_status(machine))
    is_its |= node.uid in node_drain.drained_nodes(machine)
    if not is_its and not await _runs_on_its_instance(context, node, machine):
        raise Declined(f"Node {node.name} is not this Machine's")
    return raw, node


async def _runs_on_its_instance(context: Context, node: NodeView, view: MachineView) -> bool:
    """On a second one, or on one that its status does not name yet. The log says which to ask EC2 about."""
    fleet, belongs = context.cluster.fleet, await ownership_check(context)
    if (machine := fleet.machines.get(context.memory.entity)) is None:
        return False
    for known in ownership.owned_instances(fleet, machine):
        if node_drain.is_node_of(node, Host.from_ec2(known)):
            instance = await context.lookups.with_id(fleet.access(view, known), known.id) or known
            host = Host.from_ec2(known if instance.is_ending else instance)
            if belongs(instance, view) and node_drain.is_node_of(node, host):
                return True
    return False


def host_names(view: MachineView, instance: InstanceView | None) -> set[str]:
    """A Node that has only just registered most likely has one of these."""
    names = [*view.addresses_of("InternalDNS"), instance.private_dns if instance else ""]
    return {normal(name) for name in names if name}
