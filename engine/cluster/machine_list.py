"""A fresh list of all Machines. A list that could not be read is never taken for an empty one."""

from collections.abc import Callable

from engine.apis.kinds import FAMILIES
from engine.clients.kube import ApiError, Raw
from engine.cluster.objects import Cluster
from engine.cluster.pairs import Pair, cached_around
from statecharts.model.names import SYNC_FINALIZER
from statecharts.model.pairing import are_counterparts, effective_authority
from statecharts.model.views import Api, MachineView

BOTH: tuple[Api, Api] = ("MachineAPI", "ClusterAPI")


class MachineList:
    """Not iterable. A caller gets at the Machines only by naming the APIs that its conclusion rests on."""

    def __init__(self, found: list[Pair[MachineView]], unread: dict[Api, ApiError]) -> None:
        self._found, self._unread = found, unread

    def complete_under(
        self, api: Api, *more: Api, where: Callable[[MachineView], bool] = lambda view: True
    ) -> list[Pair[MachineView]]:
        """Raises if one of those was not read, or the other one was not and holds the mirror of a Machine."""
        found = [each for each in self._found if where(each.view)]
        has_mirrors = any(
            SYNC_FINALIZER in each.view.finalizers
            or effective_authority(each.view) not in ("", each.view.api)
            for each in found
        )
        for unread, error in self._unread.items():
            if has_mirrors or unread in (api, *more):
                raise error
        return found


async def list_machines(cluster: Cluster) -> MachineList:
    """Asks the API server, whatever the state of the watches."""
    family = FAMILIES["Machine"]
    listed: dict[Api, dict[str, Raw]] = {api: {} for api in BOTH}
    unread: dict[Api, ApiError] = {}
    for api, kind in zip(BOTH, (family.mapi, family.capi), strict=True):
        try:
            listed[api] = {raw["metadata"]["name"]: raw for raw in await cluster.fresh_list(kind)}
        except ApiError as error:
            if not cluster.means_api_is_missing(kind, error):
                unread[api] = error
    mapi, capi = listed.values()
    found = []
    for name in sorted(mapi.keys() | capi.keys()):
        one, other = mapi.get(name), capi.get(name)
        is_one = not (one and other) or are_counterparts(
            cluster.view_of(family.mapi, one), cluster.view_of(family.capi, other)
        )
        objects = [(one, other)] if is_one else [(one, None), (None, other)]
        found += [cached_around(cluster, family, *each) for each in objects]
    return MachineList(found, unread)
