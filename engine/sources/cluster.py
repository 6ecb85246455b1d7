"""Reads and writes the watched kinds, and reports whatever it learns to their caches."""

import asyncio
from collections.abc import Callable
from weakref import WeakValueDictionary

from engine.clients.kube import Kube
from engine.sources.cache import Cache
from engine.sources.kinds import INFRASTRUCTURE, KINDS, Kind, Namespaces
from engine.sources.views.infrastructure import service_endpoints
from engine.sources.views.metadata import Raw
from statecharts.fleet import Fleet
from statecharts.records import Fact
from statecharts.views import InfrastructureView, Ref


class Cluster:
    def __init__(
        self, kube: Kube, namespaces: Namespaces, fleet: Fleet, report: Callable[[Fact], None]
    ) -> None:
        self.kube = kube
        self.namespaces = namespaces
        self.caches = {kind: Cache(kind, fleet.objects(kind.name), report) for kind in KINDS}
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def editing(self, kind: Kind, name: str) -> asyncio.Lock:
        """Keeps our own writers to one object from undoing each other's resourceVersion."""
        return self._locks.setdefault((kind.name, name), asyncio.Lock())

    @property
    def infrastructure(self) -> InfrastructureView | None:
        entry = self.caches[INFRASTRUCTURE].entries.get("cluster")
        return entry.view if entry and isinstance(entry.view, InfrastructureView) else None

    def aws_endpoints(self) -> dict[str, str]:
        entry = self.caches[INFRASTRUCTURE].entries.get("cluster")
        return service_endpoints(entry.raw) if entry and entry.raw and not entry.view.set_aside else {}

    async def relist(self, kind: Kind, keep: Callable[[Raw], object] = lambda raw: None) -> str:
        """Lists all of a kind afresh, and gives the version to watch from."""
        cache, version = self.caches[kind], ""
        mark = cache.mark()
        async for page in self.kube.pages(kind.path(self.namespaces), **kind.query):
            version = page["metadata"]["resourceVersion"]
            for raw in page["items"]:
                cache.saw(raw, mark)
                keep(raw)
        cache.listed(mark)
        return version

    async def fresh_list(self, kind: Kind) -> list[Raw]:
        found: list[Raw] = []
        await self.relist(kind, found.append)
        return found

    async def fresh(self, kind: Kind, ref: Ref) -> Raw | None:
        """The object as it is now; None if it is gone, or its name is another's. An empty UID fits any."""
        raw = await self.kube.get(kind.path(self.namespaces, ref.name))
        if raw is None:
            if ref.uid:
                self.caches[kind].lost(ref.name, ref.uid)
            return None
        self.caches[kind].saw(raw)
        return raw if ref.uid in ("", raw["metadata"]["uid"]) else None

    async def create(self, kind: Kind, body: Raw) -> Raw:
        return self._note(kind, await self.kube.write("POST", kind.path(self.namespaces), body))

    async def patch(self, kind: Kind, base: Raw, changes: Raw, subresource: str = "") -> Raw:
        path = kind.path(self.namespaces, base["metadata"]["name"]) + subresource
        return self._note(kind, await self.kube.patch(path, base, changes))

    async def delete(self, kind: Kind, base: Raw) -> None:
        meta = base["metadata"]
        answer = await self.kube.delete(kind.path(self.namespaces, meta["name"]), base)
        if answer.get("kind") != "Status" and answer["metadata"].get("finalizers"):
            self._note(kind, answer)
        else:
            self.caches[kind].lost(meta["name"], meta["uid"])

    def _note(self, kind: Kind, raw: Raw) -> Raw:
        self.caches[kind].saw(raw)
        return raw
