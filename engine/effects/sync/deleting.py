"""Takes both faces away together, or a mirror alone. A stranger's finalizer is never removed."""

from typing import Any

from engine.clients.kube import ApiError, Raw
from engine.conversion.to_cluster_api import label_for
from engine.effects.checks import is_abandoned_now
from engine.effects.context import Context, Declined, Done, Memory, NotYet
from engine.effects.kube.release import confirm_no_instance, confirm_unchanged
from engine.effects.owners import reference
from engine.effects.pairs import Pair, list_machines
from engine.effects.sync.handover import set_pause
from engine.effects.sync.locking import locked_pair
from engine.sources.cluster import Cluster
from engine.sources.kinds import AWS_MACHINES, CAPI_SETS, TEMPLATES
from statecharts import names
from statecharts.effects import DeleteTwin, ReleaseTwins, Unpair
from statecharts.pairing import claimed, face_in
from statecharts.views import MachineView, SetView


async def delete_twin(context: Context, effect: DeleteTwin, memory: Memory) -> Done:
    async with locked_pair(context, effect) as found:
        view, twin = found.view, found.view.twin
        if twin is None or bool(view.deleted) == bool(twin.deleted) or await _is_abandoned(context, found):
            raise Declined("there is no twin that must follow")
        if claimed(view) == "Migrating" or names.ORPHAN_FINALIZER in (*view.finalizers, *twin.finalizers):
            raise Declined("a handover or the garbage collector must finish first")
        gone, left = (view, twin) if view.deleted else (twin, view)
        kind, raw = (
            (found.family.mapi, found.mapi) if left.api == "MachineAPI" else (found.family.capi, found.capi)
        )
        assert raw is not None
        keeps = isinstance(view, SetView) and await _has_orphaned(context, gone, left)
        await context.cluster.delete(kind, raw, propagationPolicy="Orphan" if keeps else "Background")
    return Done(f"Deleted its {left.api} twin")


async def unpair(context: Context, effect: Unpair, memory: Memory) -> Done:
    cluster = context.cluster
    async with locked_pair(context, effect) as found:
        if found.mapi is None or not await _is_abandoned(context, found):
            raise Declined("its mirror is not going alone")
        capi, infra = found.capi, None
        if isinstance(found.view, MachineView):
            if found.view.launch:
                raise Declined("its launch must be settled first")
            capi, infra = await set_pause(cluster, found, False)
        else:  # the templates that we made now go when the set does
            for template in _templates(cluster, found.view.name):
                owners = [reference(CAPI_SETS, found.view, controller=False)]
                await cluster.patch(TEMPLATES, template, {"metadata": {"ownerReferences": owners}})
        for kind, raw in ((AWS_MACHINES, infra), (found.family.capi, capi)):
            if raw:
                await cluster.change_finalizers(kind, raw, drop=[names.SYNC_FINALIZER])
        await cluster.change_finalizers(found.family.mapi, found.mapi, drop=names.OUR_FINALIZERS)
    return Done("Let its Machine API mirror go alone")


async def release_twins(context: Context, effect: ReleaseTwins, memory: Memory) -> Done:
    cluster, ended = context.cluster, set[str]()
    async with locked_pair(context, effect) as found:
        _confirm_deleted(found)
    if isinstance(found.view, MachineView):
        ended = await confirm_no_instance(context, effect.access, found.view, effect.instance)
    async with locked_pair(context, effect) as found:
        _confirm_deleted(found)
        if isinstance(found.view, SetView):
            if cluster.fleet.sees(TEMPLATES.name):
                await cluster.relist(TEMPLATES)  # one whose creation went unanswered may not be watched yet
            await delete_templates(cluster, found.view.name)
        else:
            confirm_unchanged(found.view, ended)
        capi = found.capi
        if capi and not capi["metadata"].get("deletionTimestamp"):  # only its AWSMachine was deleted
            capi = await cluster.delete(found.family.capi, capi)
        if found.infra and found.family.infra is AWS_MACHINES:
            await discard(cluster, found.infra, waits=False)
        # The face that counts goes last, so that a crash leaves nothing that looks alive.
        faces = [(found.family.mapi, found.mapi), (found.family.capi, capi)]
        for kind, raw in faces if found.view.api == "ClusterAPI" else reversed(faces):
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
    for template in _templates(cluster, set_name):
        try:
            if template["metadata"]["name"] != but:
                await cluster.delete(TEMPLATES, template)
        except ApiError as error:
            if not error.object_is_absent:
                raise


def _templates(cluster: Cluster, set_name: str) -> list[Raw]:
    """Those that were made for the set, unless another set has come to use them."""
    used = {
        view.infra_name
        for name, entry in cluster.caches[CAPI_SETS].entries.items()
        if isinstance(view := entry.view, SetView) and name != set_name
    }
    return [
        raw
        for name, entry in cluster.caches[TEMPLATES].entries.items()
        if name not in used and (raw := entry.raw)
        if (raw["metadata"].get("labels") or {}).get(names.SET_LABEL) == label_for(set_name)
    ]


def _confirm_deleted(found: Pair[Any]) -> None:
    if not found.view.deleted or (found.view.twin and not found.view.twin.deleted):
        raise Declined("it is not being deleted under both APIs")


async def _is_abandoned(context: Context, found: Pair[Any]) -> bool:
    view = found.view
    if isinstance(view, MachineView):
        return await is_abandoned_now(context, view)
    return view.api == "ClusterAPI" and not view.deleted and bool(view.twin and view.twin.deleted)


async def _has_orphaned(context: Context, gone: SetView, left: SetView) -> bool:
    """After `oc delete --cascade=orphan`, the twin set must not take those Machines with it."""
    for machine in (each.view for each in await list_machines(context.cluster)):
        freed, held = face_in(machine, gone.api), face_in(machine, left.api)
        if (
            freed
            and not freed.owner
            and not freed.deleted
            and held
            and held.owner
            and held.owner.uid == left.uid
        ):
            return True
    return False
