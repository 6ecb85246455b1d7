"""Takes both objects away together, or a mirror alone. A stranger's finalizer is never removed."""

from typing import Any

from engine.apis.cluster_v1beta1.to_cluster_api import label_for
from engine.apis.kind import reference
from engine.apis.kinds import AWS_MACHINES, CAPI_SETS, TEMPLATES
from engine.clients.kube import ApiError, Raw
from engine.cluster.machine_list import BOTH, list_machines
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.kube.release import confirm_no_instance, confirm_unchanged
from engine.effects.preconditions import confirm_cluster_not_paused, goes_with_mirror_set_now
from engine.effects.registry import handles
from engine.effects.sync.cascade import cascade_source
from engine.effects.sync.locking import locked_pair
from engine.effects.sync.migration import set_pause
from statecharts.model import names
from statecharts.model.effects import DetachMirror, PropagateDeletion, RemoveSyncFinalizers
from statecharts.model.pairing import effective_authority, is_paused_by_user, object_in
from statecharts.model.views import MachineView, SetView


@handles(PropagateDeletion)
async def propagate_deletion(context: Context, effect: PropagateDeletion, memory: Memory) -> Done:
    async with locked_pair(context, effect) as found:
        view, mirror = found.view, found.view.mirror
        if (
            mirror is None
            or bool(view.deleted) == bool(mirror.deleted)
            or await _goes_with_mirror_set(context, found)
        ):
            raise Declined("there is no deletion to pass on")
        if effective_authority(view) == "Migrating" or names.ORPHAN_FINALIZER in (
            *view.finalizers,
            *mirror.finalizers,
        ):
            raise Declined("a migration or the garbage collector must finish first")
        await _confirm_not_paused(context, view)
        if mirror.deleted and (larger := await cascade_source(context.cluster, found)):
            await _let_mirror_go(context, found)
            return Done(f"Let its {mirror.api} mirror go alone, with {larger}")
        gone, left = (view, mirror) if view.deleted else (mirror, view)
        kind, raw = (
            (found.family.mapi, found.mapi) if left.api == "MachineAPI" else (found.family.capi, found.capi)
        )
        assert raw is not None
        keeps = isinstance(view, SetView) and await _has_orphaned(context, gone, left)
        await context.cluster.delete(kind, raw, propagationPolicy="Orphan" if keeps else "Background")
    return Done(f"Deleted its {left.api} object too")


@handles(DetachMirror)
async def detach_mirror(context: Context, effect: DetachMirror, memory: Memory) -> Done:
    async with locked_pair(context, effect) as found:
        if found.mapi is None or not await _goes_with_mirror_set(context, found):
            raise Declined("its mirror is not going alone")
        await _release_machine_api(context.cluster, found)
    return Done("Let its Machine API mirror go alone")


async def _let_mirror_go(context: Context, found: Pair[Any]) -> None:
    cluster, view = context.cluster, found.view
    if view.api == "ClusterAPI":
        await _release_machine_api(cluster, found)
        return
    assert found.mapi is not None and found.capi is not None
    if isinstance(view, SetView):
        await _orphan_authoritative(context, view.mirror.uid if view.mirror else "")
    elif found.infra:
        await discard(cluster, found.infra, waits=False)
    await cluster.change_finalizers(found.family.mapi, found.mapi, drop=[names.SYNC_FINALIZER])
    await cluster.change_finalizers(found.family.capi, found.capi, drop=names.OUR_FINALIZERS)


async def _orphan_authoritative(context: Context, set_uid: str) -> None:
    """Of a mirror set's Machines, those that are no mirrors must not be collected with it."""
    for each in (await list_machines(context.cluster)).complete_under(*BOTH):
        owners = each.capi["metadata"].get("ownerReferences") or [] if each.capi else []
        is_mirror = each.view.mirror is not None and effective_authority(each.view) == "MachineAPI"
        if each.capi and not is_mirror and any(owner["uid"] == set_uid for owner in owners):
            others = [owner for owner in owners if owner["uid"] != set_uid]
            await context.cluster.patch(
                each.family.capi, each.capi, {"metadata": {"ownerReferences": others}}
            )


async def _release_machine_api(cluster: Cluster, found: Pair[Any]) -> None:
    assert found.mapi is not None
    capi, infra = found.capi, found.infra if found.family.infra is AWS_MACHINES else None
    if isinstance(found.view, MachineView):
        if found.view.launch and found.view.api == "MachineAPI":
            raise Declined("its launch must be settled first")
        if effective_authority(found.view) != "ClusterAPI":  # else the pause is the user's
            capi, infra = await set_pause(cluster, found, False)
    else:  # the templates that we made now go when the set does
        for template in await _templates(cluster, found.view.name):
            owners = [reference(CAPI_SETS, found.view, controller=False)]
            await cluster.patch(TEMPLATES, template, {"metadata": {"ownerReferences": owners}})
    for kind, raw in ((AWS_MACHINES, infra), (found.family.capi, capi)):
        if raw:
            await cluster.change_finalizers(kind, raw, drop=[names.SYNC_FINALIZER])
    await cluster.change_finalizers(found.family.mapi, found.mapi, drop=names.OUR_FINALIZERS)


@handles(RemoveSyncFinalizers)
async def remove_sync_finalizers(context: Context, effect: RemoveSyncFinalizers, memory: Memory) -> Done:
    cluster, ended = context.cluster, set[str]()
    async with locked_pair(context, effect) as found:
        _confirm_deleted(found)
    if names.SYNC_FINALIZER in found.view.finalizers:
        await _confirm_not_paused(context, found.view)
    if isinstance(found.view, MachineView):
        ended = await confirm_no_instance(context, effect.access, found.view, effect.instance)
    async with locked_pair(context, effect) as found:
        _confirm_deleted(found)
        if isinstance(found.view, SetView):
            if not cluster.fleet.sources.api_is_missing(TEMPLATES.name):
                await cluster.relist(TEMPLATES)  # one whose creation went unanswered may not be watched yet
            await delete_templates(cluster, found.view.name)
        else:
            confirm_unchanged(found.view, ended)
        capi = found.capi
        if capi and not capi["metadata"].get("deletionTimestamp"):  # only its AWSMachine was deleted
            capi = await cluster.delete(found.family.capi, capi)
        if found.infra and found.family.infra is AWS_MACHINES:
            await discard(cluster, found.infra, waits=False)
        # The authoritative object goes last, so that a crash leaves nothing that looks alive.
        objects = [(found.family.mapi, found.mapi), (found.family.capi, capi)]
        for kind, raw in objects if found.view.api == "ClusterAPI" else reversed(objects):
            if raw:
                await cluster.change_finalizers(kind, raw, drop=names.OUR_FINALIZERS)
    return Done()


async def discard(cluster: Cluster, aws_machine: Raw, waits: bool = True) -> None:
    """The finalizers go first, so that no controller sees a deletion and ends the instance."""
    meta = aws_machine["metadata"]
    theirs = [each for each in meta.get("finalizers") or [] if each.endswith(".cluster.x-k8s.io")]
    raw: Raw | None = await cluster.change_finalizers(
        AWS_MACHINES, aws_machine, drop=[*names.OUR_FINALIZERS, *theirs]
    )
    if raw and not meta.get("deletionTimestamp"):
        raw = await cluster.delete(AWS_MACHINES, raw)
    if waits and raw and raw["metadata"].get("finalizers"):
        holders = ", ".join(raw["metadata"]["finalizers"])
        raise NotYet("FailedToUpdateCAPIInfraMachine", f"AWSMachine {meta['name']} is held by {holders}")


async def delete_templates(cluster: Cluster, set_name: str, but: str = "") -> None:
    for template in await _templates(cluster, set_name, but):
        try:
            await cluster.delete(TEMPLATES, template)
        except ApiError as error:
            if not error.object_is_absent:
                raise


async def _templates(cluster: Cluster, set_name: str, but: str = "") -> list[Raw]:
    """Those that were made for the set, unless another set has come to use them."""
    own = [
        raw
        for name, entry in cluster.caches[TEMPLATES].entries.items()
        if name != but and (raw := entry.raw)
        if (raw["metadata"].get("labels") or {}).get(names.SET_LABEL) == label_for(set_name)
    ]
    sets = (
        [cluster.view_of(CAPI_SETS, raw) for raw in await cluster.fresh_list_if_served(CAPI_SETS)]
        if own
        else []
    )
    used = {each.infra_name for each in sets if each.name != set_name}
    return [raw for raw in own if raw["metadata"]["name"] not in used]


async def _confirm_not_paused(context: Context, view: MachineView | SetView) -> None:
    if is_paused_by_user(view):
        raise Declined("it is paused")
    await confirm_cluster_not_paused(context, view)


def _confirm_deleted(found: Pair[Any]) -> None:
    if not found.view.deleted or (found.view.mirror and not found.view.mirror.deleted):
        raise Declined("it is not being deleted under both APIs")


async def _goes_with_mirror_set(context: Context, found: Pair[Any]) -> bool:
    view = found.view
    if isinstance(view, MachineView):
        return await goes_with_mirror_set_now(context, view)
    return view.api == "ClusterAPI" and not view.deleted and bool(view.mirror and view.mirror.deleted)


async def _has_orphaned(context: Context, gone: SetView, left: SetView) -> bool:
    """After `oc delete --cascade=orphan`, the other API's set must not take those Machines with it.

    Only their objects on the deleted side can tell, and not one that is both deleted and without an owner.
    If a mirror set was deleted and none can tell, they stay.
    """
    machines = [each.view for each in (await list_machines(context.cluster)).complete_under(*BOTH)]
    held = [
        m for m in machines if (obj := object_in(m, left.api)) and obj.owner and obj.owner.uid == left.uid
    ]
    telling = [obj for each in held if (obj := object_in(each, gone.api)) and (obj.owner or not obj.deleted)]
    is_unknown = bool(held) and not telling and effective_authority(left) == left.api
    return is_unknown or any(not obj.owner for obj in telling)
