"""A Machine or a set with both its objects, as the `authority` chart reads it.

The functions at the top read only views, so that the handlers in `engine/effects/sync/` ask them again.
"""

from typing import Literal

from statecharts.model import pairing
from statecharts.model.configs import CapiClusterView
from statecharts.model.effects import Launch, Mirror
from statecharts.model.names import ORPHAN_FINALIZER, SYNC_FINALIZER
from statecharts.model.views import Api, ApiObjectView, MachineView, Ref, SetView
from statecharts.policies.cached import cached_property
from statecharts.state.entities import Machine, MachineSet
from statecharts.state.fleet import Fleet
from statecharts.state.sources import CAPI_KINDS

Kind = Literal["Machine", "MachineSet"]


def source_of(view: MachineView | SetView) -> Api:
    """Whose spec is copied. A Cluster API Machine that we have half made is no source yet."""
    is_half_made = isinstance(view, MachineView) and view.mirror is not None and view.infra is None
    return "MachineAPI" if is_half_made and SYNC_FINALIZER in view.finalizers else view.api


def goal_of(view: MachineView | SetView) -> str:
    """Where a migration under way should end. It turns back if it cannot end well."""
    if view.mirror is None:
        return "MachineAPI"
    for side in (view, view.mirror):
        if isinstance(side, MachineView) and side.launch:
            return side.api
    if pairing.is_deleted_on_any_side(view) or view.unconvertible:
        return view.api
    return view.wanted_authority or view.mirror.wanted_authority


def has_both_sides(machine_set: SetView) -> bool:
    """Only then can each side of its Machines have an owner."""
    return machine_set.mirror is not None and not pairing.is_deleted_on_any_side(machine_set)


def may_get_a_mirror(view: MachineView | SetView, owner: SetView | None) -> bool:
    """A Machine gets one if its set has one. What has no owner gets one only under the Machine API."""
    if isinstance(view, MachineView) and pairing.is_stray(view, owner):
        return False
    if owner and has_both_sides(owner):
        return True
    return view.api == "MachineAPI" and view.owner is None


def holds_up_migration(machine: MachineView) -> bool:
    """A Machine that the new side of its set cannot see would be made again there."""
    return machine.mirror is None and not machine.deleted


def is_being_orphaned(view: MachineView | SetView) -> bool:
    """Whether the garbage collector is still freeing what it owned, after `--cascade=orphan`."""
    return ORPHAN_FINALIZER in pairing.finalizers_of(view) | pairing.finalizers_of(view.mirror)


class SyncScope:
    """Caches what it looks up, so make a new one after a fact."""

    def __init__(self, fleet: Fleet, entity: Machine | MachineSet) -> None:
        self.fleet, self.entity = fleet, entity
        self.view = view = entity.view
        self.kind: Kind = "Machine" if isinstance(entity, Machine) else "MachineSet"
        self.authority = pairing.effective_authority(view)
        self.mapi: ApiObjectView | None = view if view.api == "MachineAPI" else view.mirror
        self.capi: ApiObjectView | None = view if view.api == "ClusterAPI" else view.mirror

    @property
    def ref(self) -> Ref:
        return self.entity.ref

    @property
    def fingerprint(self) -> str:
        return pairing.fingerprint(self.view)

    @property
    def goal(self) -> str:
        return goal_of(self.view)

    @property
    def is_ending(self) -> bool:
        return pairing.is_deleted_on_any_side(self.view)

    @cached_property
    def owner(self) -> SetView | None:
        machine_set = self.fleet.sets.owner_of(self.view) if isinstance(self.view, MachineView) else None
        return machine_set.view if machine_set else None

    @property
    def is_stray(self) -> bool:
        return isinstance(self.view, MachineView) and pairing.is_stray(self.view, self.owner)

    @property
    def goes_with_mirror_set(self) -> bool:
        return pairing.goes_with_mirror_set(self.view, self.owner)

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
        if not self.has_cluster or self.is_ending or pairing.is_orphaned_mirror(view) or view.other_cloud:
            return None
        if view.set_aside or (view.mirror and view.mirror.set_aside):
            return None
        if self.mapi and not (self.mapi.wanted_authority and self.mapi.authority):
            return None  # its CRD has no authority, or the first one is yet to be written
        if view.mirror is None and (view.unconvertible or not may_get_a_mirror(view, owner)):
            return None
        if (source := source_of(view)) == "ClusterAPI" and view.infra is None:
            return None
        owners = "/".join(sorted(side.uid for side in pairing.both_sides(owner))) if owner else ""
        return Mirror(self.kind, self.ref, source, self.fingerprint, owners)

    @property
    def is_mirrored(self) -> bool:
        if self.view.mirror is None or self.mapi is None:
            return False
        if not self.fleet.manages("sync"):
            if self.mapi.synchronized is None or self.mapi.synchronized.status != "True":
                return False
            return self.mapi.synchronized_generation == self.view.generation or self.authority == "Migrating"
        last = self.entity.last_outcome(Mirror)
        # Someone may have undone our write, which brings back the fingerprint that it was requested for.
        if last is None or last.request < self.entity.fingerprint_seq:
            return False
        return last.result == "succeeded" and last.effect == self.mirroring

    @property
    def obstacle(self) -> str:
        """What must end before authority can pass, even with the two in sync."""
        if isinstance(self.entity, Machine):
            is_launching = self.entity.view.launch or self.entity.request_under_way(Launch)
            return "its launch to be settled" if is_launching else ""
        for machine in self.fleet.machines.owned_by(self.entity):
            if machine.objects and holds_up_migration(machine.view):
                return f"Machine {machine.name} to have a mirror"
        return ""
