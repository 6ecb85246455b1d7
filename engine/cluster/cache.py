"""The one door by which Kubernetes objects become facts.

Watches, handlers and the publisher all report what they read or wrote. Their reports arrive in any order, so
the cache lets through only what is newer than all that it has seen of that object. A tick numbers each
report, so that a list can be told from what was seen while it was being read. A tombstone keeps a late report
from bringing a deleted object back.
"""

import itertools
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

import msgspec

from engine.apis.kind import Kind
from engine.apis.managed_fields import with_managers
from engine.apis.meta import Raw
from engine.clients.decoding import decoded
from statecharts.model.hostnames import first_label
from statecharts.model.records import Fact, ObjectGone
from statecharts.model.views import InfraView, MachineView, ObjectView
from statecharts.state.index import Index

TOMBSTONE_SECONDS = 600


@dataclass(slots=True)
class Entry:
    view: ObjectView
    version: int = 0
    tick: int = 0
    text: bytes = b""  # as JSON, an object takes a fifth of the memory
    api_version: str = ""

    @property
    def raw(self) -> Raw | None:
        return decoded(self.text) if self.text else None


class Cache:
    def __init__(self, kind: Kind, known: Iterable[ObjectView], report: Callable[[Fact], None]) -> None:
        self.kind = kind
        self.api_version = ""  # the one to speak, once discovery has told
        self.entries = {view.name: Entry(view) for view in known}
        self.on_change: Callable[[str], None] = lambda uid: None
        self._report = report
        self._hosts = Index()
        self._ticks = itertools.count(1)
        self._tombstones: dict[str, tuple[float, int]] = {}

    def named_after(self, label: str) -> list[str]:
        """The objects with an address or a Node whose name begins with this label."""
        return self._hosts.find(("host", label))

    def mark(self) -> int:
        """Take one before listing. A list outranks all seen before it, even after a restore of etcd."""
        return next(self._ticks)

    def saw(self, raw: Raw, listed_at: int = 0) -> None:
        meta = raw["metadata"]
        name, uid, version = meta["name"], meta["uid"], int(meta["resourceVersion"])
        if self.kind.only not in ("", name) or not self.kind.matters(raw):
            return
        if uid in self._tombstones:
            if self._tombstones[uid][1] > listed_at:
                return
            del self._tombstones[uid]
        entry = self.entries.get(name)
        api_version = self.kind.version_of(raw)
        # After an upgrade, the same resourceVersion comes again in the new shape, and that is news.
        if entry and not (entry.version == version and entry.api_version != api_version == self.api_version):
            if entry.tick > listed_at and entry.version >= version:
                return
            if (entry.view.uid, entry.version) == (uid, version):
                entry.tick = next(self._ticks)
                return
        if entry and entry.view.uid != uid:
            self.lost(name, entry.view.uid)
        managed_fields = meta.pop("managedFields", None)
        fact = self.kind.fact(raw)
        is_same = entry is not None and entry.view == fact.view
        view = entry.view if entry and is_same else fact.view
        text = _encoded(raw) if self.kind.keeps_raw else b""
        self.entries[name] = Entry(view, version, next(self._ticks), text, api_version)
        if isinstance(view, MachineView | InfraView):
            hosts = [address.address for address in view.addresses if not address.type.endswith("IP")]
            if isinstance(view, MachineView) and view.node:
                hosts.append(view.node.name)
            self._hosts.put(name, [("host", first_label(host)) for host in hosts])
        if not is_same:
            before = entry.view if entry and entry.view.uid == uid else None
            self._report(with_managers(fact, before, managed_fields))
        self.on_change(uid)

    def lost(self, name: str, uid: str) -> None:
        now = time.monotonic()
        self._tombstones.setdefault(uid, (now, next(self._ticks)))
        cutoff = now - TOMBSTONE_SECONDS
        expired = itertools.takewhile(lambda id: self._tombstones[id][0] < cutoff, self._tombstones)
        for id in list(expired):
            del self._tombstones[id]
        if name in self.entries and self.entries[name].view.uid == uid:
            del self.entries[name]
            self._hosts.put(name, [])
            self._report(ObjectGone(entity=uid, kind=self.kind.name, name=name, uid=uid))

    def listed(self, listed_at: int) -> None:
        """Ends a list: what nobody has seen since it began is gone."""
        for name, entry in list(self.entries.items()):
            if entry.tick < listed_at:
                self.lost(name, entry.view.uid)


def _encoded(raw: Raw) -> bytes:
    try:
        return msgspec.json.encode(raw)
    except RecursionError:  # it was only just shallow enough to be decoded
        return b""
