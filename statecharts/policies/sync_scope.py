"""A Machine or a set with both its objects, as the `authority` chart reads it."""

from typing import Literal

from statecharts.model.configs import CapiClusterView
from statecharts.model.effects import Launch, Mirror
from statecharts.model.names import SYNC_FINALIZER
from statecharts.model.pairing import (
    effective_authority,
    fingerprint,
    goes_with_mirror_set,
    is_orphaned_mirror,
    is_stray,
)
from statecharts.model.views import Api, ApiObjectView, MachineView, Ref, SetView
from statecharts.policies.cached import cached_property
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.sources import CAPI_KINDS


def source_of(view: MachineView | SetView) -> Api:
    """Whose spec is copied. A Cluster API Machine that we have half made is no source yet."""
    is_half_made = isinstance(view, MachineView) and view.mirror is not None and view.infra is None
    return "MachineAPI" if is_half_made and SYNC_FINALIZER in view.finalizers else view.api


def goal_of(view: MachineView | SetView) -> str:
    """Where a migration under way should end. It turns back if it cannot end well."""
    if view.mirror is None:
        return "MachineAPI"
    for obj in (view, view.mirror):
        if isinstance(obj, MachineView) and obj.launch:
            return obj.api
    if view.deleted or view.mirror.deleted or view.unconvertible:
        return view.api
    return view.wanted_authority or view.mirror.wanted_authority


class SyncScope:
    """Caches what it looks up, so make a new one after a fact."""

    def __init__(self, fleet: Fleet, entity: Machine | MachineSet) -> None:
        self.fleet, self.entity = fleet, entity
        self.view = view = entity.view
        self.kind: Literal["Machine", "MachineSet"] = (
            "Machine" if isinstance(entity, Machine) else "MachineSet"
        )
        self.authority = effective_authority(view)
        self.mapi: ApiObjectView | None = view if view.api == "MachineAPI" else view.mirror
        self.capi: ApiObjectView | None = view if view.api == "ClusterAPI" else view.mirror

    @property
    def ref(self) -> Ref:
        return self.entity.ref

    @property
    def fingerprint(self) -> str:
        return fingerprint(self.view)

    @property
    def goal(self) -> str:
        return goal_of(self.view)

    @property
    def is_ending(self) -> bool:
        return bool(self.view.deleted or (self.view.mirror and self.view.mirror.deleted))

    @cached_property
    def owner(self) -> SetView | None:
        machine_set = self.fleet.sets.owner_of(self.view) if isinstance(self.view, MachineView) else None
        return machine_set.view if machine_set else None

    @property
    def is_stray(self) -> bool:
        return isinstance(self.view, MachineView) and is_stray(self.view, self.owner)

    @property
    def goes_with_mirror_set(self) -> bool:
        if isinstance(self.view, MachineView):
            return goes_with_mirror_set(self.view, self.owner)
        is_mirror_going = self.view.mirror is not None and self.view.mirror.deleted is not None
        return self.view.api == "ClusterAPI" and is_mirror_going and not self.view.deleted

    @property
    def has_cluster(self) -> bool:
        """Mirrors belong to the Cluster that is named after the Infrastructure."""
        infrastructure, clusters = self.fleet.infrastructure, self.fleet.configs.get(CapiClusterView.kind, {})
        cluster = clusters.get(infrastructure.cluster) if infrastructure else None
        return cluster is not None and not cluster.deleted and self.fleet.sources.are_synced(CAPI_KINDS)

    @cached_property
    def mirroring(self) -> Mirror | None:
        """What would bring the two in sync, if there should be two."""
        view, owner = self.view, self.owner
        if (
            not self.has_cluster
            or self.is_ending
            or self.is_stray
            or is_orphaned_mirror(view)
            or view.other_cloud
        ):
            return None
        if view.set_aside or (view.mirror and view.mirror.set_aside):
            return None
        if self.mapi and not (self.mapi.wanted_authority and self.mapi.authority):
            return None  # its CRD has no authority, or the first one is yet to be written
        set_is_mirrored = (
            owner is not None and owner.mirror is not None and not (owner.deleted or owner.mirror.deleted)
        )
        if view.mirror is None and (
            view.unconvertible or not (set_is_mirrored or (self.mapi and not view.owner))
        ):
            return None
        if (source := source_of(view)) == "ClusterAPI" and view.infra is None:
            return None
        owners = "/".join(sorted([obj.uid for obj in (owner, owner and owner.mirror) if obj]))
        return Mirror(self.kind, self.ref, source, self.fingerprint, owners)

    @property
    def is_mirrored(self) -> bool:
        if self.view.mirror is None or self.mapi is None:
            return False
        if not self.fleet.manages("sync"):
            said = self.mapi.synchronized
            is_current = (
                self.mapi.synchronized_generation == self.view.generation or self.authority == "Migrating"
            )
            return said is not None and said.status == "True" and is_current
        last = self.entity.last_outcome(Mirror)
        # Someone may have undone our write, which brings back the fingerprint that it was requested for.
        if last is None or last.request < self.entity.fingerprint_seq:
            return False
        return last.result == "succeeded" and last.effect == self.mirroring

    @property
    def obstacle(self) -> str:
        """What must end before authority can pass, even with the two in sync."""
        if isinstance(self.entity, Machine):
            request = self.entity.request_for(Launch)
            is_launching = self.entity.view.launch or (request and not request.withheld)
            return "its launch to be settled" if is_launching else ""
        for each in self.fleet.machines.owned_by(self.entity):
            if len(each.objects) == 1 and not each.view.deleted:
                return f"Machine {each.name} to have a mirror"
        return ""
