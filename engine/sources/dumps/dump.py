"""The objects of one cluster at about one moment, and what is known to be missing from them."""

import contextlib
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any

from engine.apis.kind import Kind
from engine.apis.meta import Raw, utc
from statecharts.model.names import CLUSTER_LABEL
from statecharts.model.records import ObjectSeen, SourceChanged
from statecharts.model.views import UNAPPLIED, ApiObjectView, InfrastructureView
from statecharts.policies.evictions import Workloads

Key = tuple[str, str, bool]  # namespace, name, and whether it is only a manifest


@dataclass
class Dump:
    origin: str
    sort: str = ""  # such as must-gather
    objects: dict[Kind, dict[Key, tuple[int, ObjectSeen]]] = field(default_factory=dict)
    listed: set[Kind] = field(default_factory=set)  # the kinds that it means to hold all of
    gaps: dict[Kind, str] = field(default_factory=dict)
    codes: dict[Kind, str] = field(default_factory=dict)  # of the gaps that are the cluster's own fault
    lacking: set[Kind] = field(default_factory=set)
    stamped: datetime | None = None  # by its collector
    newest: tuple[datetime, str] | None = None
    is_of_files: bool = False
    paths: list[Path] = field(default_factory=list)  # its folders and archives, which can be read again
    is_piped: bool = False  # it has an archive that cannot
    workloads: Workloads = field(default_factory=Workloads)

    def add(self, kind: Kind, raw: Raw) -> None:
        """Of two copies of an object, the later version counts."""
        meta = raw["metadata"]
        if kind.only not in ("", meta["name"]):
            return
        held = self.objects.setdefault(kind, {})
        if not kind.matters(raw):
            return
        namespace = str(meta.get("namespace") or "")
        is_manifest = not (meta.get("uid") or meta.get("creationTimestamp") or raw.get("status"))
        if not meta.get("uid"):
            uid = f"{UNAPPLIED if is_manifest else ''}{kind.name}/{meta['name']}"
            raw = raw | {"metadata": meta | {"uid": uid}}
        version = str(meta.get("resourceVersion", ""))
        entry = int(version[:20]) if version.isascii() and version.isdigit() else 0, kind.fact(raw)
        key = namespace, meta["name"], is_manifest and isinstance(entry[1].view, ApiObjectView)
        if key not in held or held[key][0] <= entry[0]:
            held[key] = entry
        self._note_times(raw)

    def facts(self, kind: Kind) -> list[ObjectSeen]:
        return [fact for _, (_, fact) in sorted(self.objects.get(kind, {}).items())]

    def source(self, kind: Kind) -> SourceChanged:
        applied = [each for each in self.facts(kind) if not each.view.uid.startswith(UNAPPLIED)]
        if kind not in self.gaps and (kind in self.listed or len(applied) > 1 or (applied and kind.only)):
            return SourceChanged(kind=kind.name, state="complete")
        reason = self.gaps.get(kind) or ("all but the one in the dump" if applied else "not in the dump")
        lacking, code = kind in self.lacking, self.codes.get(kind, "")
        return SourceChanged(kind=kind.name, state="unavailable", reason=reason, lacking=lacking, code=code)

    @property
    def taken(self) -> tuple[datetime, str] | None:
        return (self.stamped, "its timestamp file") if self.stamped else self.newest

    @property
    def clusters(self) -> list[str]:
        """What it calls its cluster, the most trustworthy name first."""
        views = [fact.view for kind in self.objects for fact in self.facts(kind)]
        named = [each.cluster for each in views if isinstance(each, InfrastructureView)]
        objects = [
            each for each in views if isinstance(each, ApiObjectView) and not each.uid.startswith(UNAPPLIED)
        ]
        return list(
            filter(
                None,
                dict.fromkeys(
                    [*named, *(each.cluster_name or each.labels.get(CLUSTER_LABEL) for each in objects)]
                ),
            )
        )

    def overlaps(self, other: "Dump") -> bool:
        """Whether the other is the same cluster at another time, and not more of this dump."""
        return any(
            (kind in self.listed and kind in other.listed and bool(self.sort and other.sort))
            or any(key in held for key in other.objects.get(kind, ()) if not key[2])
            for kind, held in self.objects.items()
        )

    def absorb(self, other: "Dump") -> None:
        for kind, held in other.objects.items():
            self.objects.setdefault(kind, {}).update(held)
        self.origin, self.sort = f"{self.origin}, {other.origin}", self.sort or other.sort
        self.listed |= other.listed
        self.paths += other.paths
        self.is_piped |= other.is_piped
        self.workloads.absorb(other.workloads)
        self.gaps |= other.gaps
        self.stamped = max(filter(None, (self.stamped, other.stamped)), default=None)
        self.newest = max(filter(None, (self.newest, other.newest)), default=None)

    def _note_times(self, raw: Raw) -> None:
        meta, status = raw["metadata"], raw.get("status")
        times: list[tuple[Any, str]] = [
            (meta.get("creationTimestamp"), "newest creation"),
            (meta.get("deletionTimestamp"), "newest deletion"),
        ]
        conditions = status.get("conditions") if isinstance(status, dict) else None
        for each in conditions if isinstance(conditions, list) else ():
            if isinstance(each, dict):
                times.append((each.get("lastTransitionTime"), "newest transition"))
                times.append((each.get("lastHeartbeatTime"), "newest heartbeat"))
        for text, how in times:
            with contextlib.suppress(ValueError, OverflowError):
                if isinstance(text, str) and 1970 < (time := utc(datetime.fromisoformat(text))).year < 9000:
                    self.newest = max(self.newest or (time, how), (time, how))
