"""One machine, two faces: puts same-named objects together into the view that counts.

It reads only what the objects say, so that a handler can repeat it on fresh reads.
"""

from typing import NamedTuple, TypeVar

from msgspec.structs import replace

from statecharts.model import names
from statecharts.model.aws import Access, Reference
from statecharts.model.views import Api, Face, InfraView, MachineView, SetView

V = TypeVar("V", MachineView, SetView)

NAMING = "status.authoritativeAPI to be written"  # what an unnamed face waits for


class Surroundings(NamedTuple):
    """What the Cluster API's other objects mean for one of its faces."""

    is_lacking: bool = False
    sees_infra: bool = False
    region: str = ""
    is_paused: bool = False
    identity: str = ""


def claimed(face: Face) -> str:
    """The status decides. Until something has written it, the spec's wish stands."""
    return "" if face.set_aside else face.ruler or face.authority or face.wanted_authority or face.api


def is_unnamed(face: Face) -> bool:
    """Until its status names an authority, an edit moves it with no handover. So it may start nothing."""
    return face.api == "MachineAPI" and bool(face.wanted_authority) and not face.authority


def may_act_on(view: MachineView | SetView) -> bool:
    if view.other_cloud or view.set_aside:
        return False
    if view.deleted and view.api == "MachineAPI" and view.twin is None:
        return True  # whatever its authority: no other side is there to end it
    return claimed(view) == view.api and not is_paused_by_user(view)


def is_paused_by_user(view: MachineView | SetView) -> bool:
    """The pause of a deleted mirror whose other face has gone is one that the sync left behind."""
    was_mirror = view.deleted is not None and view.twin is None and names.SYNC_FINALIZER in view.finalizers
    return view.cluster_paused or (is_paused(view) and not was_mirror)


def keeps_instance(view: MachineView) -> bool:
    """Taking the finalizer off a deleted Machine tells a stock controller to leave its instance."""
    is_known = not view.set_aside and (view.api == "MachineAPI" or view.infra is not None)
    return bool(view.deleted) and is_known and finalizers_of(view).isdisjoint(names.NATIVE_FINALIZERS)


def is_paused(face: Face) -> bool:
    return face.paused or (face.infra is not None and face.infra.paused and not face.infra.is_template)


def finalizers_of(face: Face | None) -> set[str]:
    """With those of its AWSMachine."""
    infra = face.infra.finalizers if face and face.infra and not face.infra.is_template else ()
    return {*face.finalizers, *infra} if face else set()


def faces(view: V) -> tuple[V | None, V | None]:
    """The Machine API's, and the Cluster API's."""
    return (view, view.twin) if view.api == "MachineAPI" else (view.twin, view)


def face_in(view: V, api: Api) -> V | None:
    return view if view.api == api else view.twin


def are_twins(one: Face, other: Face) -> bool:
    """An object made after its namesake was deleted is another machine."""
    return not any(
        old.deleted and new.created > old.deleted and names.SYNC_FINALIZER not in new.finalizers
        for old, new in ((one, other), (other, one))
    )


def paired(mapi: V | None, capi: V | None, infra: InfraView | None, around: Surroundings) -> V:
    capi = capi and _completed(capi, infra, around)
    if mapi is None:
        assert capi is not None
        return _ruling(capi, None, "ClusterAPI")
    if mapi.set_aside and capi:
        return replace(mapi, twin=capi)  # else it would pass for a stray, and its set would replace it
    if not mapi.wanted_authority and not mapi.authority:
        return mapi  # its CRD knows no other authority, or it is set aside
    ruler = mapi.authority or _first_ruler(mapi, capi, around)
    if capi is None:
        return mapi if ruler == claimed(mapi) else replace(mapi, ruler=ruler)
    counting = origin(mapi) if ruler == "Migrating" else ruler
    return _ruling(capi, mapi, ruler) if counting == "ClusterAPI" else _ruling(mapi, capi, ruler)


def origin(mapi: Face) -> Api:
    """Where a migration began. The spec alone cannot say, since it may have been changed back."""
    return mapi.synchronized_from or ("MachineAPI" if mapi.wanted_authority == "ClusterAPI" else "ClusterAPI")


def fingerprint(view: MachineView | SetView) -> str:
    """Changes whenever there may be something to mirror."""
    twin = view.twin
    parts = (view, twin, view.infra or (twin.infra if twin else None))
    return "/".join([claimed(view), *(each.digest if each else "" for each in parts)])


def is_stray(view: MachineView, owner: SetView | None) -> bool:
    """Only the authoritative side of a set may make Machines. A known stray stays one if orphaned."""
    if view.api != "MachineAPI" or view.twin:
        return False
    if view.owner is None and view.synchronized and view.synchronized.reason == names.NO_TWIN_REASON:
        return True
    return owner is not None and "ClusterAPI" in (owner.api, claimed(owner))


def is_bereft(view: MachineView | SetView) -> bool:
    """A paused mirror whose Machine API face was forced away. Only a person knows if it should live."""
    is_lone = view.api == "ClusterAPI" and view.twin is None and not view.deleted
    return is_lone and is_paused(view) and names.SYNC_FINALIZER in view.finalizers


def is_abandoned(view: MachineView, owner: SetView | None) -> bool:
    """Its Machine API face goes only because its set's mirror does. The machine stays."""
    mapi, capi = faces(view)
    if not (mapi and mapi.deleted and mapi.owner and capi and not capi.deleted and capi.owner and owner):
        return False
    has_mirror = owner.twin is not None and not owner.twin.deleted and owner.twin.uid == mapi.owner.uid
    return owner.uid == capi.owner.uid and not owner.deleted and not has_mirror


def _first_ruler(mapi: Face, capi: Face | None, around: Surroundings) -> str:
    """A twin that is at work already keeps the machine, until it has been handed over properly."""
    if around.is_lacking:
        return "MachineAPI"
    has_begun = isinstance(mapi, MachineView) and bool(mapi.launch or mapi.phase or mapi.named_instance)
    return "ClusterAPI" if capi and not capi.paused and not has_begun else mapi.wanted_authority


def _ruling(view: V, twin: V | None, ruler: str) -> V:
    # Under the stock controllers too, deleting an AWSMachine ends its instance.
    infra = view.infra if isinstance(view, MachineView) and ruler == "ClusterAPI" else None
    deleted = view.deleted or (infra.deleted if infra else None)
    created = min(view.created, twin.created) if twin else view.created  # a mirror may be years younger
    return replace(view, twin=twin, ruler=ruler, created=created, deleted=deleted)


def _completed(face: V, infra: InfraView | None, around: Surroundings) -> V:
    access = Access(around.region, secret=names.CREDENTIALS_SECRET)
    is_paused = face.paused or around.is_paused
    face = replace(face, infra=infra, access=access, paused=is_paused, cluster_paused=around.is_paused)
    if around.identity:
        problem = f"AWSCluster spec.identityRef: {around.identity} is not the default identity"
        face = replace(face, invalid=face.invalid or problem, unconvertible=problem)
    if infra is None:
        return _without_infra(face) if around.sees_infra and not face.other_cloud else face
    face = replace(
        face,
        aws=infra.aws
        and replace(infra.aws, zone=face.failure_domain, user_data_secret=face.bootstrap_secret),
        invalid=face.invalid or infra.set_aside,
        unconvertible="; ".join(filter(None, (face.unconvertible, infra.unconvertible, infra.set_aside))),
    )
    if face.aws and face.aws.subnet == Reference() and not face.failure_domain:
        face = replace(face, invalid=face.invalid or "spec.failureDomain: is needed where no subnet is given")
    if isinstance(face, SetView):
        return face
    return replace(
        face,
        provider_id=face.provider_id or infra.provider_id,
        instance_id=infra.instance_id,
        instance_state=infra.instance_state,
        addresses=face.addresses or infra.addresses,
        launched=infra.launched,
        phase="Failed" if infra.failure and not face.deleted else face.phase,
        error_message=face.error_message or infra.failure,
        last_error=infra.last_error or face.last_error,
    )


def _without_infra(face: V) -> V:
    if isinstance(face, SetView):
        problem = f"spec.template.spec.infrastructureRef: there is no AWSMachineTemplate {face.infra_name}"
        return replace(face, invalid=face.invalid or problem)
    # An AWSMachine is let go only once its instance has ended.
    state = "terminated" if face.deleted and face.provider_id else ""
    return replace(face, instance_state=state, last_error=f"its AWSMachine {face.infra_name} does not exist")
