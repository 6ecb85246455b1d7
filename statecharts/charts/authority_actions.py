"""What each state of the `authority` chart does. The table is at the end."""

from typing import Literal

from statecharts.charts.chart import Action
from statecharts.model import effects, names
from statecharts.model.aws import Access
from statecharts.model.pairing import (
    finalizers_of,
    is_deleted_on_all_sides,
    is_deleted_on_one_side_only,
    is_paused,
    is_paused_by_user,
    parts_of,
)
from statecharts.model.states import AuthorityState
from statecharts.model.views import Ref
from statecharts.policies.machine_scope import MachineScope
from statecharts.policies.sync_scope import SyncScope, is_being_orphaned
from statecharts.state.entities import Infra, Machine
from statecharts.state.fleet import Fleet

Path = AuthorityState | Literal["Migrating"]


def mirror(t: SyncScope) -> effects.Mirror | None:
    """Without the duty we cannot tell whether two objects agree, only whether one is missing."""
    return None if t.is_mirrored or (t.view.mirror and not t.fleet.manages("sync")) else t.mirroring


def begin_migration(t: SyncScope) -> effects.SetAuthority | None:
    is_desired = t.mapi is not None and t.mapi.wanted_authority not in ("", t.authority)
    if not is_desired or t.is_ending or t.view.unconvertible or not t.is_mirrored or t.obstacle:
        return None
    return effects.SetAuthority(t.kind, t.ref, "Migrating", t.fingerprint)


def pause_cluster_api(t: SyncScope) -> effects.Pause | None:
    """The Machine API pauses by itself, on reading Migrating."""
    is_running = t.capi is not None and not all(part.paused for part in parts_of(t.capi))
    return effects.Pause(t.kind, t.ref, True) if t.goal == "MachineAPI" and is_running else None


def resume_cluster_api(t: SyncScope) -> effects.Pause | None:
    return effects.Pause(t.kind, t.ref, False) if t.capi and is_paused(t.capi) else None


def commit_migration(t: SyncScope) -> effects.SetAuthority:
    return effects.SetAuthority(t.kind, t.ref, t.goal, t.fingerprint)


def detach_mirror(t: SyncScope) -> effects.DetachMirror | None:
    if not t.goes_with_mirror_set or (t.kind == "Machine" and t.obstacle):
        return None
    is_tied = any(names.SYNC_FINALIZER in finalizers_of(obj) for obj in (t.mapi, t.capi))
    is_held = finalizers_of(t.mapi).intersection(names.OUR_FINALIZERS)
    return effects.DetachMirror(t.kind, t.ref) if is_tied or is_held else None


def propagate_deletion(t: SyncScope) -> effects.PropagateDeletion | None:
    if not is_deleted_on_one_side_only(t.view) or t.goes_with_mirror_set:
        return None
    must_wait = is_being_orphaned(t.view) or is_paused_by_user(t.view)
    return None if must_wait else effects.PropagateDeletion(t.kind, t.ref)


def remove_sync_finalizers(t: SyncScope) -> effects.RemoveSyncFinalizers | None:
    """Last of all, once the authoritative side has let go, or if it is a paused mirror and never will."""
    view = t.view
    if not is_deleted_on_all_sides(view) or view.set_aside:
        return None
    if (finalizers_of(view) | finalizers_of(view.mirror)).isdisjoint(names.OUR_FINALIZERS):
        return None
    if is_paused_by_user(view) and names.SYNC_FINALIZER in view.finalizers:
        return None
    is_idle = t.authority != view.api or (is_paused(view) and not is_paused_by_user(view))
    if finalizers_of(view).intersection(names.NATIVE_FINALIZERS) and not is_idle:
        return None
    if not isinstance(t.entity, Machine):
        return effects.RemoveSyncFinalizers(t.kind, t.ref, t.fleet.access(view))
    s = MachineScope(t.fleet, t.entity)
    is_over = t.entity.state == "Deleting.Releasing"
    return effects.RemoveSyncFinalizers(t.kind, t.ref, s.access, t.entity.instance_id) if is_over else None


def release_infra(fleet: Fleet, infra: Infra) -> effects.ReleaseInfra | None:
    view = infra.view
    if not view.deleted or not set(view.finalizers).intersection(names.OUR_FINALIZERS) or view.set_aside:
        return None
    if any(each.objects for each in fleet.machines.find(("infra", view.name), ("name", view.name))):
        return None
    is_mirror = names.SYNC_FINALIZER in view.finalizers
    if not fleet.sources.is_synced("CapiMachine") or (view.paused and not is_mirror):
        return None
    region = fleet.cluster_api_context(view.cluster).region
    access = fleet.usable(Access(region, secret=names.CREDENTIALS_SECRET))
    return (effects.ReleaseInfraMirror if is_mirror else effects.ReleaseInfra)(
        Ref(view.name, view.uid), access
    )


SETTLED = (mirror, begin_migration, detach_mirror, propagate_deletion, remove_sync_finalizers)
ACTIONS: dict[Path, tuple[Action[SyncScope], ...]] = {
    "MachineAPI": SETTLED,
    "ClusterAPI": SETTLED,
    "Migrating.Pausing": (pause_cluster_api,),
    "Migrating.Copying": (mirror,),
    "Migrating.Resuming": (resume_cluster_api,),
    "Migrating.Committing": (commit_migration,),
}
