"""Takes both objects away together, or a mirror alone. A stranger's finalizer is never removed.

Deleting either object deletes the other. The authoritative side then ends the machine as usual, and the sync
finalizers come off last. But a mirror may also be deleted only because its set, Cluster, namespace or CRD
is. Nobody has then asked for the machine to end, so the mirror is untied and goes alone.
"""

from typing import Any

from engine.apis.cluster_v1beta1.to_cluster_api import label_for
from engine.apis.kind import Kind, reference
from engine.apis.kinds import AWS_MACHINES, CAPI_CLUSTERS, CAPI_MACHINES, CAPI_SETS, SETS, TEMPLATES
from engine.clients.kube import ApiError, Raw
from engine.cluster.machine_list import BOTH, list_machines
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair
from engine.effects.context import Context, Declined, Done, NotYet, handles
from engine.effects.kube.release import confirm_no_instance, confirm_unchanged
from engine.effects.preconditions import confirm_cluster_not_paused, goes_with_mirror_set_now
from engine.effects.sync.locking import locked_pair
from engine.effects.sync.migration import set_pause
from statecharts.model import names, pairing
from statecharts.model.effects import DetachMirror, PropagateDeletion, RemoveSyncFinalizers
from statecharts.model.views import MachineView, Ref, SetView
from statecharts.policies.sync_scope import is_being_orphaned

CRDS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"


@handles(PropagateDeletion)
async def propagate_deletion(context: Context, effect: PropagateDeletion) -> Done:
    async with locked_pair(context, effect) as found:
        view, mirror = found.view, found.view.mirror
        if not pairing.is_deleted_on_one_side_only(view) or await goes_with_mirror_set_now(context, view):
            raise Declined("there is no deletion to pass on")
        if pairing.effective_authority(view) == "Migrating" or is_being_orphaned(view):
            raise Declined("a migration or the garbage collector must finish first")
        await _confirm_not_paused(context, view)
        if mirror.deleted and (source := await cascade_source(context.cluster, found)):
            await _let_mirror_go(context, found)
            return Done(f"Let its {mirror.api} mirror go alone, with {source}")
        gone, left = (view, mirror) if view.deleted else (mirror, view)
        orphans = isinstance(view, SetView) and await _has_orphaned(context, gone, left)
        policy = "Orphan" if orphans else "Background"
        await context.cluster.delete(*found.side(left.api), propagationPolicy=policy)
    return Done(f"Deleted its {left.api} object too")


@handles(DetachMirror)
async def detach_mirror(context: Context, effect: DetachMirror) -> Done:
    async with locked_pair(context, effect) as found:
        if found.mapi is None or not await goes_with_mirror_set_now(context, found.view):
            raise Declined("its mirror is not going alone")
        await _release_machine_api(context.cluster, found)
    return Done("Let its Machine API mirror go alone")


async def cascade_source(cluster: Cluster, found: Pair[Any]) -> str:
    """What takes the mirror with it, or nothing. Each of these lasts for as long as the mirror does."""
    mirror = found.view.mirror
    kind, raw = found.side(mirror.api)
    crd, namespace = f"{kind.plural}.{kind.group}", kind.namespace(cluster.namespaces)
    if _is_going(await cluster.kube.get(f"{CRDS}/{crd}")):
        return f"the CRD {crd}"
    if _is_going(await cluster.kube.get(f"/api/v1/namespaces/{namespace}")):
        return f"the namespace {namespace}"
    references = raw["metadata"].get("ownerReferences") or []
    owners = {owner["kind"]: Ref(owner["name"], owner["uid"]) for owner in references}
    is_capi, capi_cluster = mirror.api == "ClusterAPI", owners.get("Cluster") or Ref(mirror.cluster_name)
    if is_capi and capi_cluster.name and await _has_left(cluster, CAPI_CLUSTERS, capi_cluster):
        return f"the Cluster {capi_cluster.name}"
    machine_set = owners.get("MachineSet")
    if machine_set and await _has_left(cluster, CAPI_SETS if is_capi else SETS, machine_set):
        return f"its MachineSet {machine_set.name}"
    return ""


async def _has_left(cluster: Cluster, kind: Kind, ref: Ref) -> bool:
    """An operator may have made another of that name already."""
    for raw in await cluster.fresh_list_if_served(kind):
        if raw["metadata"]["name"] == ref.name and ref.uid in ("", raw["metadata"]["uid"]):
            return _is_going(raw)
    return True


def _is_going(raw: Raw | None) -> bool:
    return raw is None or bool(raw["metadata"].get("deletionTimestamp"))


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
    for pair in (await list_machines(context.cluster)).complete_under(*BOTH):
        is_mirror = pair.view.mirror is not None and pairing.effective_authority(pair.view) == "MachineAPI"
        if pair.capi is None or is_mirror:
            continue
        owners = pair.capi["metadata"].get("ownerReferences") or []
        others = [owner for owner in owners if owner["uid"] != set_uid]
        if others != owners:
            await context.cluster.patch(CAPI_MACHINES, pair.capi, {"metadata": {"ownerReferences": others}})


async def _release_machine_api(cluster: Cluster, found: Pair[Any]) -> None:
    assert found.mapi is not None
    capi, infra = found.capi, found.aws_machine
    if isinstance(found.view, MachineView):
        if found.view.launch and found.view.api == "MachineAPI":
            raise Declined("its launch must be settled first")
        if pairing.effective_authority(found.view) != "ClusterAPI":  # else the pause is the user's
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
async def remove_sync_finalizers(context: Context, effect: RemoveSyncFinalizers) -> None:
    cluster = context.cluster
    ended: set[str] = set()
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
        if found.aws_machine:
            await discard(cluster, found.aws_machine, waits=False)
        # The authoritative object goes last, so that a crash leaves nothing that looks alive.
        objects = [(found.family.mapi, found.mapi), (found.family.capi, capi)]
        for kind, raw in objects if found.view.api == "ClusterAPI" else reversed(objects):
            if raw:
                await cluster.change_finalizers(kind, raw, drop=names.OUR_FINALIZERS)


async def discard(cluster: Cluster, aws_machine: Raw, waits: bool = True) -> None:
    """The finalizers go first, so that no controller sees a deletion and ends the instance."""
    meta = aws_machine["metadata"]
    stock = [name for name in meta.get("finalizers") or [] if name.endswith(".cluster.x-k8s.io")]
    raw: Raw | None
    raw = await cluster.change_finalizers(AWS_MACHINES, aws_machine, drop=[*names.OUR_FINALIZERS, *stock])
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
    own = {}
    for name, entry in cluster.caches[TEMPLATES].entries.items():
        labels = (entry.raw["metadata"].get("labels") or {}) if entry.raw else {}
        if entry.raw and name != but and labels.get(names.SET_LABEL) == label_for(set_name):
            own[name] = entry.raw
    if not own:
        return []
    sets = [cluster.view_of(CAPI_SETS, raw) for raw in await cluster.fresh_list_if_served(CAPI_SETS)]
    used = {machine_set.infra_name for machine_set in sets if machine_set.name != set_name}
    return [raw for name, raw in own.items() if name not in used]


async def _confirm_not_paused(context: Context, view: MachineView | SetView) -> None:
    if pairing.is_paused_by_user(view):
        raise Declined("it is paused")
    await confirm_cluster_not_paused(context, view)


def _confirm_deleted(found: Pair[Any]) -> None:
    if not pairing.is_deleted_on_all_sides(found.view):
        raise Declined("it is not being deleted under both APIs")


async def _has_orphaned(context: Context, gone: SetView, left: SetView) -> bool:
    """After `oc delete --cascade=orphan`, the other API's set must not take those Machines with it.

    Only their objects on the deleted side can tell, and not one that is both deleted and without an owner.
    If a mirror set was deleted and none can tell, they stay.
    """
    counterparts = []  # on the deleted side, of the Machines that the other set still owns
    for pair in (await list_machines(context.cluster)).complete_under(*BOTH):
        held = pairing.object_in(pair.view, left.api)
        if held and held.owner and held.owner.uid == left.uid:
            counterparts.append(pairing.object_in(pair.view, gone.api))
    telling = [machine for machine in counterparts if machine and (machine.owner or not machine.deleted)]
    if not telling:
        return bool(counterparts) and pairing.effective_authority(left) == left.api
    return any(not machine.owner for machine in telling)
