"""Fresh reads of a Machine or a set under both APIs, put together as the core does."""

from dataclasses import dataclass
from typing import Any, Generic

from engine.apis.kind import Kind
from engine.apis.kinds import AWS_MACHINES, FAMILIES, Family
from engine.clients.kube import ApiError, Raw
from engine.cluster.objects import Cluster
from statecharts.model.names import SYNC_FINALIZER
from statecharts.model.pairing import V, are_counterparts, both_sides, effective_authority, paired
from statecharts.model.views import Api, MachineView, Ref, SetView


@dataclass(frozen=True)
class Pair(Generic[V]):
    family: Family
    view: V
    mapi: Raw | None
    capi: Raw | None
    infra: Raw | None

    def side(self, api: Api) -> tuple[Kind, Raw]:
        """Its object under this API, which must exist, and the kind of that."""
        kind, raw = (self.family.mapi, self.mapi) if api == "MachineAPI" else (self.family.capi, self.capi)
        assert raw is not None
        return kind, raw

    @property
    def kind(self) -> Kind:
        return self.side(self.view.api)[0]

    @property
    def raw(self) -> Raw:
        """The authoritative object."""
        return self.side(self.view.api)[1]

    @property
    def aws_machine(self) -> Raw | None:
        return self.infra if self.family.infra is AWS_MACHINES else None


async def read_pair(
    cluster: Cluster, family: Family, ref: Ref, whole: bool = False, to_write: bool = False
) -> Pair[Any] | None:
    """None unless one object has that UID. A mirror that cannot change who may act is read only if `whole`.

    `to_write` promises that the next step is a write to the authoritative object. That fails on a stale
    version, so a lone Machine API object may come from the watch.
    """
    is_lone = to_write and ref.name not in cluster.caches[family.capi].entries
    mapi = cluster.cached(family.mapi, ref.name) if is_lone else None
    mapi = mapi or await fresh_if_served(cluster, family.mapi, ref.name)
    view = cluster.view_of(family.mapi, mapi) if mapi else None
    is_mirrored = view and SYNC_FINALIZER in view.finalizers
    is_detaching = view and view.deleted and is_mirrored
    is_settled = view and (view.authority == "MachineAPI" or not view.wanted_authority) and not is_detaching
    if view and view.uid == ref.uid and is_settled and not whole:
        return cached_around(cluster, family, mapi, cluster.cached(family.capi, ref.name))
    default_infra_name = ref.name if whole else ""
    try:
        capi = await fresh_if_served(cluster, family.capi, ref.name)
        name = cluster.view_of(family.capi, capi).infra_name if capi else default_infra_name
        infra = await fresh_if_served(cluster, family.infra, name) if name else None
    except ApiError as error:
        needs_mirror = not view or effective_authority(view) != "MachineAPI" or is_mirrored
        if needs_mirror or not (error.status == 403 or error.is_server_fault):
            raise
        capi = infra = None
    if view and capi and not are_counterparts(view, cluster.view_of(family.capi, capi)):
        if view.uid == ref.uid:
            capi = infra = None
        else:
            mapi = None
    if ref.uid and ref.uid not in (raw["metadata"]["uid"] for raw in (mapi, capi) if raw):
        return None
    return _pair(cluster, family, mapi, capi, infra) if mapi or capi else None


async def read_owner(cluster: Cluster, view: MachineView) -> Pair[SetView] | None:
    for owner in (side.owner for side in both_sides(view)):
        ref = Ref(owner.name, owner.uid) if owner and owner.kind == "MachineSet" else None
        if ref and (found := await read_pair(cluster, FAMILIES["MachineSet"], ref, whole=True)):
            return found
    return None


def watched_machine(cluster: Cluster, name: str) -> MachineView | None:
    """As the watches show it, which is later than the log."""
    family = FAMILIES["Machine"]
    mapi, capi = cluster.cached(family.mapi, name), cluster.cached(family.capi, name)
    return cached_around(cluster, family, mapi, capi).view if mapi or capi else None


async def fresh_if_served(cluster: Cluster, kind: Kind, name: str) -> Raw | None:
    try:
        return await cluster.fresh(kind, Ref(name))
    except ApiError as error:
        if not cluster.means_api_is_missing(kind, error):
            raise
        return None


def cached_around(cluster: Cluster, family: Family, mapi: Raw | None, capi: Raw | None) -> Pair[Any]:
    infra = cluster.cached(family.infra, cluster.view_of(family.capi, capi).infra_name) if capi else None
    return _pair(cluster, family, mapi, capi, infra)


def _pair(
    cluster: Cluster, family: Family, mapi: Raw | None, capi: Raw | None, infra: Raw | None
) -> Pair[Any]:
    raws = zip(family, (mapi, capi, infra), strict=True)
    views: list[Any] = [cluster.view_of(kind, raw) if raw else None for kind, raw in raws]
    context = cluster.fleet.cluster_api_context(views[1].cluster_name if capi else "")
    return Pair(family, paired(views[0], views[1], views[2], context), mapi, capi, infra)
