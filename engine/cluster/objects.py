"""Reads and writes the watched kinds, and reports whatever it learns to their caches."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Any
from weakref import WeakValueDictionary

from engine.apis.config_v1.infrastructure import service_endpoints
from engine.apis.kind import Kind, Namespaces
from engine.apis.kinds import FAMILIES, INFRASTRUCTURE, KINDS
from engine.apis.meta import Raw
from engine.clients.kube import ApiError, Kube
from engine.cluster.cache import Cache
from engine.cluster.discovery import served_version
from statecharts.model.records import Fact
from statecharts.model.views import InfrastructureView, Ref
from statecharts.state.fleet import Fleet


class Cluster:
    def __init__(
        self, kube: Kube, namespaces: Namespaces, fleet: Fleet, report: Callable[[Fact], None]
    ) -> None:
        self.kube = kube
        self.fleet = fleet
        self.namespaces = namespaces
        self.caches = {kind: Cache(kind, fleet.objects(kind.name), report) for kind in KINDS}
        self._locks: WeakValueDictionary[tuple[str, str], asyncio.Lock] = WeakValueDictionary()

    def editing(self, kind: Kind, name: str) -> asyncio.Lock:
        """Keeps our own writers to one object, or to its mirror, out of each other's way."""
        family = next((name for name, kinds in FAMILIES.items() if kind in kinds), kind.name)
        return self._locks.setdefault((family, name), asyncio.Lock())

    @property
    def infrastructure(self) -> InfrastructureView | None:
        entry = self.caches[INFRASTRUCTURE].entries.get("cluster")
        return entry.view if entry and isinstance(entry.view, InfrastructureView) else None

    def aws_endpoints(self) -> dict[str, str]:
        entry = self.caches[INFRASTRUCTURE].entries.get("cluster")
        return service_endpoints(raw) if entry and not entry.view.set_aside and (raw := entry.raw) else {}

    async def discover(self, kind: Kind) -> bool:
        """Whether the version to speak has changed."""
        cache = self.caches[kind]
        before, cache.api_version = cache.api_version, await served_version(self.kube, kind)
        return before != cache.api_version

    async def path(self, kind: Kind, name: str = "") -> str:
        """In the version that the cluster serves."""
        if not self.caches[kind].api_version:
            await self.discover(kind)
        return kind.path(self.namespaces, name, self.caches[kind].api_version)

    async def relist(self, kind: Kind, keep: Callable[[Raw], object] = lambda raw: None) -> str:
        """Lists all of a kind afresh, and gives the version to watch from."""
        cache, version = self.caches[kind], ""
        mark = cache.mark()
        async for page in self.kube.pages(await self.path(kind), **kind.query):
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

    async def fresh_list_if_served(self, kind: Kind) -> list[Raw]:
        try:
            return await self.fresh_list(kind)
        except ApiError as error:
            if not self.means_api_is_missing(kind, error):
                raise
            return []

    def means_api_is_missing(self, kind: Kind, error: ApiError) -> bool:
        """Whether this answer means that the cluster has no such API. The watch must have found that too."""
        return error.status == 404 and self.fleet.sources.api_is_missing(kind.name)

    async def fresh(self, kind: Kind, ref: Ref) -> Raw | None:
        """The object as it is now; None if it is gone, or its name is another's. An empty UID fits any."""
        known = self.caches[kind].entries.get(ref.name)
        raw = await self.kube.get(await self.path(kind, ref.name))
        if raw is None:
            if uid := ref.uid or (known.view.uid if known else ""):
                self.caches[kind].lost(ref.name, uid)
            return None
        self.caches[kind].saw(raw)
        return raw if ref.uid in ("", raw["metadata"]["uid"]) else None

    def cached(self, kind: Kind, name: str) -> Raw | None:
        entry = self.caches[kind].entries.get(name)
        return entry.raw if entry else None

    def view_of(self, kind: Kind, raw: Raw) -> Any:
        meta = raw["metadata"]
        entry = self.caches[kind].entries.get(meta["name"])
        wanted = meta.get("uid"), meta.get("resourceVersion"), kind.version_of(raw)
        if entry and (entry.view.uid, str(entry.version), entry.api_version) == wanted:
            return entry.view
        return kind.view(raw)

    async def create(self, kind: Kind, body: Raw) -> Raw:
        """`body` is in the kind's first version."""
        path = await self.path(kind)
        body = kind.to_version(body, self.caches[kind].api_version)
        return self._cache_answer(kind, await self.kube.write("POST", path, body))

    async def patch(self, kind: Kind, base: Raw, changes: Raw, subresource: str = "") -> Raw:
        """In the version of `base`, since `changes` have its shape."""
        path = kind.path(self.namespaces, base["metadata"]["name"], kind.version_of(base)) + subresource
        return self._cache_answer(kind, await self.kube.patch(path, base, changes))

    async def delete(self, kind: Kind, base: Raw, **options: str) -> Raw | None:
        """Gives the object, if finalizers keep it."""
        meta = base["metadata"]
        answer = await self.kube.delete(await self.path(kind, meta["name"]), base, **options)
        if answer.get("kind") != "Status" and answer["metadata"].get("finalizers"):
            return self._cache_answer(kind, answer)
        self.caches[kind].lost(meta["name"], meta["uid"])
        return None

    async def change_finalizers(
        self, kind: Kind, raw: Raw, add: Sequence[str] = (), drop: Sequence[str] = ()
    ) -> Raw:
        """None can be added to an object that is being deleted."""
        present = raw["metadata"].get("finalizers") or []
        wanted = [finalizer for finalizer in present if finalizer not in drop]
        if not raw["metadata"].get("deletionTimestamp"):
            wanted += [finalizer for finalizer in add if finalizer not in present]
        return raw if wanted == present else await self.patch(kind, raw, {"metadata": {"finalizers": wanted}})

    def _cache_answer(self, kind: Kind, raw: Raw) -> Raw:
        meta = raw["metadata"]
        if meta.get("deletionTimestamp") and not meta.get("finalizers"):  # that write was its last
            self.caches[kind].lost(meta["name"], meta["uid"])
        else:
            self.caches[kind].saw(raw)
        return raw
