"""Removes the finalizers that stand for an instance, once EC2 confirms that none would be left behind."""

from engine.apis.core_v1.nodes import node_view
from engine.apis.kinds import AWS_MACHINES, CAPI_MACHINES, CAPI_SETS, FAMILIES, MACHINES, NODES
from engine.cluster.pairs import read_pair
from engine.effects import preconditions
from engine.effects.aws.elastic_ips import release_addresses, settle_addresses
from engine.effects.context import Context, Declined, handles
from statecharts.model.aws import Access
from statecharts.model.ec2 import instance_in
from statecharts.model.effects import Release, ReleaseInfra, ReleaseInfraMirror, ReleaseSet, RemoveNode
from statecharts.model.names import CAPI_SET_FINALIZER, NATIVE_FINALIZERS, OUR_FINALIZERS
from statecharts.model.pairing import keeps_instance, may_act_on
from statecharts.model.views import InfraView, MachineView, Ref


@handles(Release)
async def release(context: Context, effect: Release) -> None:
    cluster = context.cluster
    read = await preconditions.deleting_machine(context, effect.machine)
    checked = read.view
    ended = await confirm_no_instance(context, effect.access, checked, effect.instance)
    if checked.node is None and effect.instance and not keeps_instance(checked):
        await _confirm_no_node(context, checked, effect.instance)
    if not keeps_instance(checked):
        await settle_addresses(context, effect.access, read, ended)
    async with cluster.editing(MACHINES, effect.machine.name):
        found = await preconditions.deleting_machine(context, effect.machine, to_write=True)
        confirm_unchanged(found.view, ended)
        raw = found.raw
        infra = found.infra if found.kind is CAPI_MACHINES else None
        # Where only the AWSMachine was deleted, the Machine must follow before that goes.
        kept = raw if raw["metadata"].get("deletionTimestamp") else await cluster.delete(found.kind, raw)
        if infra and not infra["metadata"].get("deletionTimestamp"):
            infra = await cluster.delete(AWS_MACHINES, infra)
        if infra:
            await cluster.change_finalizers(AWS_MACHINES, infra, drop=NATIVE_FINALIZERS)
        if kept:
            await cluster.change_finalizers(found.kind, kept, drop=NATIVE_FINALIZERS)


@handles(ReleaseSet)
async def release_set(context: Context, effect: ReleaseSet) -> None:
    async with context.cluster.editing(CAPI_SETS, effect.machine_set.name):
        found = await read_pair(context.cluster, FAMILIES["MachineSet"], effect.machine_set)
        if found is None or not found.view.deleted or not may_act_on(found.view):
            raise Declined(f"MachineSet {effect.machine_set.name} is gone, not deleted, or not ours")
        await preconditions.confirm_cluster_not_paused(context, found.view)
        await context.cluster.change_finalizers(found.kind, found.raw, drop=[CAPI_SET_FINALIZER])


@handles(ReleaseInfra, ReleaseInfraMirror)
async def release_infra(context: Context, effect: ReleaseInfra) -> None:
    cluster, name = context.cluster, effect.infra.name
    raw = await cluster.fresh(AWS_MACHINES, effect.infra)
    if raw is None:
        return
    view: InfraView = cluster.view_of(AWS_MACHINES, raw)
    if not view.deleted or await read_pair(cluster, FAMILIES["Machine"], Ref(name)):
        raise Declined(f"AWSMachine {name} is not deleted, or has a Machine")
    as_machine = MachineView(
        name=name,
        uid=view.uid,
        created=view.created,
        cluster_name=view.cluster,
        provider_id=view.provider_id,
        instance_id=view.instance_id,
        aws=view.aws,
    )
    ended = await confirm_no_instance(context, effect.access, as_machine, "")
    await release_addresses(context, effect.access, as_machine, ended)
    await cluster.change_finalizers(AWS_MACHINES, raw, drop=OUR_FINALIZERS)


async def confirm_no_instance(context: Context, access: Access, view: MachineView, bound: str) -> set[str]:
    """Before the finalizers go. Gives the ids that were looked into."""
    if view.host and may_act_on(view) and not keeps_instance(view):
        raise Declined("its dedicated host has not been released")
    return await preconditions.confirm_instances_ended(context, access, view, bound, keeps_instance(view))


def confirm_unchanged(view: MachineView, ended: set[str]) -> None:
    if view.named_instance not in ("", *ended):
        raise Declined(f"it has the instance {view.named_instance} now")


async def _confirm_no_node(context: Context, view: MachineView, instance: str) -> None:
    """The watch may lag."""
    machine = next(iter(context.cluster.fleet.machines.find(("uid", view.uid))), None)
    if machine and (last := machine.last_outcome(RemoveNode)) and last.result == "failed":
        return  # its nodeDeletionTimeout has passed
    for name in sorted(preconditions.host_names(view, context.cluster.fleet.instances.get(instance))):
        if (raw := await context.cluster.fresh(NODES, Ref(name))) is None:
            continue
        node = node_view(raw)
        if instance_in(node.provider_id) == instance and not (node.deleted and view.node_deletion_timeout):
            raise Declined(f"its Node {name} is still there")
