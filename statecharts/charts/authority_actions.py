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


def mirror(s: SyncScope) -> effects.Mirror | None:
    """Without the duty we cannot tell whether two objects agree, only whether one is missing."""
    return None if s.is_mirrored or (s.view.mirror and not s.fleet.manages("sync")) else s.mirroring


def begin_migration(s: SyncScope) -> effects.SetAuthority | None:
    is_desired = s.mapi is not None and s.mapi.wanted_authority not in ("", s.authority)
    if not is_desired or s.is_ending or s.view.unconvertible or not s.is_mirrored or s.obstacle:
        return None
    return effects.SetAuthority(s.kind, s.ref, "Migrating", s.fingerprint)


def pause_cluster_api(s: SyncScope) -> effects.Pause | None:
    """The Machine API pauses by itself, on reading Migrating."""
    is_running = s.capi is not None and not all(part.paused for part in parts_of(s.capi))
    return effects.Pause(s.kind, s.ref, True) if s.goal == "MachineAPI" and is_running else None


def resume_cluster_api(s: SyncScope) -> effects.Pause | None:
    return effects.Pause(s.kind, s.ref, False) if s.capi and is_paused(s.capi) else None


def commit_migration(s: SyncScope) -> effects.SetAuthority:
    return effects.SetAuthority(s.kind, s.ref, s.goal, s.fingerprint)


def detach_mirror(s: SyncScope) -> effects.DetachMirror | None:
    if not s.goes_with_mirror_set or (s.kind == "Machine" and s.obstacle):
        return None
    is_tied = any(names.SYNC_FINALIZER in finalizers_of(obj) for obj in (s.mapi, s.capi))
    is_held = finalizers_of(s.mapi).intersection(names.OUR_FINALIZERS)
    return effects.DetachMirror(s.kind, s.ref) if is_tied or is_held else None


def propagate_deletion(s: SyncScope) -> effects.PropagateDeletion | None:
    if not is_deleted_on_one_side_only(s.view) or s.goes_with_mirror_set:
        return None
    must_wait = is_being_orphaned(s.view) or is_paused_by_user(s.view)
    return None if must_wait else effects.PropagateDeletion(s.kind, s.ref)


def remove_sync_finalizers(s: SyncScope) -> effects.RemoveSyncFinalizers | None:
    """Last of all, once the authoritative side has let go, or if it is a paused mirror and never will."""
    view = s.view
    if not is_deleted_on_all_sides(view) or view.set_aside:
        return None
    if (finalizers_of(view) | finalizers_of(view.mirror)).isdisjoint(names.OUR_FINALIZERS):
        return None
    if is_paused_by_user(view) and names.SYNC_FINALIZER in view.finalizers:
        return None
    is_idle = s.authority != view.api or (is_paused(view) and not is_paused_by_user(view))
    if finalizers_of(view).intersection(names.NATIVE_FINALIZERS) and not is_idle:
        return None
    if not isinstance(s.entity, Machine):
        return effects.RemoveSyncFinalizers(s.kind, s.ref, s.fleet.access(view))
    access = MachineScope(s.fleet, s.entity).access
    is_over = s.entity.state == "Deleting.Releasing"
    return effects.RemoveSyncFinalizers(s.kind, s.ref, access, s.entity.instance_id) if is_over else None


def release_infra(fleet: Fleet, infra: Infra) -> effects.ReleaseInfra | None:
    view = infra.view
    if not view.deleted or not set(view.finalizers).intersection(names.OUR_FINALIZERS) or view.set_aside:
        return None
    if any(machine.objects for machine in fleet.machines.find(("infra", view.name), ("name", view.name))):
        return None
    is_mirror = names.SYNC_FINALIZER in view.finalizers
    if not fleet.sources.is_synced("CapiMachine") or (view.paused and not is_mirror):
        return None
    region = fleet.cluster_api_context(view.cluster).region
    access = fleet.usable(Access(region, secret=names.CREDENTIALS_SECRET))
    release = effects.ReleaseInfraMirror if is_mirror else effects.ReleaseInfra
    return release(Ref(view.name, view.uid), access)


SETTLED = (mirror, begin_migration, detach_mirror, propagate_deletion, remove_sync_finalizers)
ACTIONS: dict[Path, tuple[Action[SyncScope], ...]] = {
    "MachineAPI": SETTLED,
    "ClusterAPI": SETTLED,
    "Migrating.Pausing": (pause_cluster_api,),
    "Migrating.Copying": (mirror,),
    "Migrating.Resuming": (resume_cluster_api,),
    "Migrating.Committing": (commit_migration,),
}
