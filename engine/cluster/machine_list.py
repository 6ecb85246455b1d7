"""A fresh list of all Machines or sets. A list that could not be read is never taken for an empty one."""

from collections.abc import Callable
from typing import Any, Generic

from engine.apis.kinds import FAMILIES, Family
from engine.clients.kube import ApiError, Raw
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair, cached_around
from statecharts.model.names import SYNC_FINALIZER
from statecharts.model.pairing import V, are_counterparts, effective_authority
from statecharts.model.views import Api, MachineView, SetView

BOTH: tuple[Api, Api] = ("MachineAPI", "ClusterAPI")


class PairList(Generic[V]):
    """Not iterable. A caller gets at the objects only by naming the APIs that its conclusion rests on."""

    def __init__(self, found: list[Pair[V]], unread: dict[Api, ApiError]) -> None:
        self._found: list[Pair[V]] = found
        self._unread = unread

    def complete_under(
        self, api: Api, *more: Api, where: Callable[[V], bool] = lambda view: True
    ) -> list[Pair[V]]:
        """Raises if one of those was not read, or the other one was not and holds the mirror of one."""
        found = [pair for pair in self._found if where(pair.view)]
        has_mirrors = any(
            SYNC_FINALIZER in pair.view.finalizers
            or effective_authority(pair.view) not in ("", pair.view.api)
            for pair in found
        )
        for unread, error in self._unread.items():
            if has_mirrors or unread in (api, *more):
                raise error
        return found


MachineList = PairList[MachineView]


async def list_machines(cluster: Cluster) -> MachineList:
    return await _list(cluster, FAMILIES["Machine"])


async def list_sets(cluster: Cluster) -> PairList[SetView]:
    return await _list(cluster, FAMILIES["MachineSet"])


async def _list(cluster: Cluster, family: Family) -> PairList[Any]:
    """Asks the API server, whatever the state of the watches."""
    listed: dict[Api, dict[str, Raw]] = {api: {} for api in BOTH}
    unread: dict[Api, ApiError] = {}
    for api, kind in zip(BOTH, (family.mapi, family.capi), strict=True):
        try:
            listed[api] = {raw["metadata"]["name"]: raw for raw in await cluster.fresh_list(kind)}
        except ApiError as error:
            if not cluster.means_api_is_missing(kind, error):
                unread[api] = error
    found, view_of = [], cluster.view_of
    for name in sorted(listed["MachineAPI"].keys() | listed["ClusterAPI"].keys()):
        mapi, capi = (listed[api].get(name) for api in BOTH)
        if mapi and capi and not are_counterparts(view_of(family.mapi, mapi), view_of(family.capi, capi)):
            found.append(cached_around(cluster, family, mapi, None))
            found.append(cached_around(cluster, family, None, capi))
        else:
            found.append(cached_around(cluster, family, mapi, capi))
    return PairList(found, unread)
