"""What each state of the `authority` chart does. The table is at the end."""

from typing import Literal

from statecharts.charts.chart import Action
from statecharts.model import effects, names
from statecharts.model.aws import Access
from statecharts.model.pairing import finalizers_of, is_paused, is_paused_by_user
from statecharts.model.states import AuthorityState
from statecharts.model.views import Face, InfraView, Ref
from statecharts.policies.machine_scope import Situation
from statecharts.policies.sync_scope import Twins
from statecharts.state.entities import Infra, Machine
from statecharts.state.fleet import Fleet

Path = AuthorityState | Literal["Migrating"]


def mirror(t: Twins) -> effects.Mirror | None:
    """Without the duty we cannot tell whether two faces agree, only whether one is missing."""
    return None if t.is_mirrored or (t.view.twin and not t.fleet.manages("sync")) else t.mirroring


def begin_handover(t: Twins) -> effects.SetAuthority | None:
    is_wished = t.mapi is not None and t.mapi.wanted_authority not in ("", t.ruler)
    if not is_wished or t.is_ending or t.view.unconvertible or not t.is_mirrored or t.obstacle:
        return None
    return effects.SetAuthority(t.kind, t.ref, "Migrating", t.fingerprint)


def pause_cluster_api(t: Twins) -> effects.Pause | None:
    """The Machine API pauses by itself, on reading Migrating."""
    is_due = t.goal == "MachineAPI" and t.capi is not None and not all(each.paused for each in parts(t.capi))
    return effects.Pause(t.kind, t.ref, True) if is_due else None


def resume_cluster_api(t: Twins) -> effects.Pause | None:
    return effects.Pause(t.kind, t.ref, False) if t.capi and is_paused(t.capi) else None


def end_handover(t: Twins) -> effects.SetAuthority:
    return effects.SetAuthority(t.kind, t.ref, t.goal, t.fingerprint)


def unpair(t: Twins) -> effects.Unpair | None:
    if not t.is_abandoned or (t.kind == "Machine" and t.obstacle):
        return None
    is_tied = any(names.SYNC_FINALIZER in finalizers_of(face) for face in (t.mapi, t.capi))
    is_held = finalizers_of(t.mapi).intersection(names.OUR_FINALIZERS)
    return effects.Unpair(t.kind, t.ref) if is_tied or is_held else None


def delete_twin(t: Twins) -> effects.DeleteTwin | None:
    if t.view.twin is None or bool(t.view.deleted) == bool(t.view.twin.deleted) or t.is_abandoned:
        return None
    is_orphaning = names.ORPHAN_FINALIZER in finalizers_of(t.mapi) | finalizers_of(t.capi)
    return None if is_orphaning or is_paused_by_user(t.view) else effects.DeleteTwin(t.kind, t.ref)


def release_twins(t: Twins) -> effects.ReleaseTwins | None:
    """Last of all, once the side that counts has let go, or if it is a paused mirror and never will."""
    view = t.view
    held = (finalizers_of(view) | finalizers_of(view.twin)).intersection(names.OUR_FINALIZERS)
    if not held or not view.deleted or (view.twin and not view.twin.deleted) or view.set_aside:
        return None
    if is_paused_by_user(view) and names.SYNC_FINALIZER in view.finalizers:
        return None
    is_idle = t.ruler != view.api or (is_paused(view) and not is_paused_by_user(view))
    if finalizers_of(view).intersection(names.NATIVE_FINALIZERS) and not is_idle:
        return None
    if not isinstance(t.entity, Machine):
        return effects.ReleaseTwins(t.kind, t.ref, t.fleet.access(view))
    s = Situation(t.fleet, t.entity)
    is_over = t.entity.state == "Deleting.Releasing"
    return effects.ReleaseTwins(t.kind, t.ref, s.access, t.entity.instance_id) if is_over else None


def release_infra(fleet: Fleet, infra: Infra) -> effects.ReleaseInfra | None:
    view = infra.view
    if not view.deleted or not set(view.finalizers).intersection(names.OUR_FINALIZERS) or view.set_aside:
        return None
    if any(each.faces for each in fleet.machines.find(("infra", view.name), ("name", view.name))):
        return None
    is_mirror = names.SYNC_FINALIZER in view.finalizers
    if not fleet.sources.is_synced("CapiMachine") or (view.paused and not is_mirror):
        return None
    region = fleet.surroundings(view.cluster).region
    access = fleet.usable(Access(region, secret=names.CREDENTIALS_SECRET))
    return (effects.ReleaseInfraMirror if is_mirror else effects.ReleaseInfra)(
        Ref(view.name, view.uid), access
    )


def parts(capi: Face) -> list[Face | InfraView]:
    """The objects that are paused together."""
    return [capi, capi.infra] if capi.infra and not capi.infra.is_template else [capi]


SETTLED = (mirror, begin_handover, unpair, delete_twin, release_twins)
ACTIONS: dict[Path, tuple[Action[Twins], ...]] = {
    "MachineAPI": SETTLED,
    "ClusterAPI": SETTLED,
    "Migrating.Pausing": (pause_cluster_api,),
    "Migrating.Copying": (mirror,),
    "Migrating.Resuming": (resume_cluster_api,),
    "Migrating.Committing": (end_handover,),
}
