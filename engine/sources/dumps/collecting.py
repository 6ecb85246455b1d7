"""Fills a Dump from files. A broken one is a warning, and its kinds are no longer taken as complete."""

import re
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any

from engine.apis.kind import Kind
from engine.apis.kinds import KINDS
from engine.apis.meta import utc
from engine.errors import cause_of
from engine.sources import workloads
from engine.sources.dumps import layouts, texts
from engine.sources.dumps.dump import Dump
from engine.sources.dumps.opening import DAMAGE, LARGEST_FILE, Member
from engine.sources.dumps.plain_yaml import TOO_DEEP, Broken

MANIFEST_KINDS = "|".join(sorted({kind.manifest_kind for kind in KINDS}))
MENTION = re.compile(rf"""kind["']? *: *["']?({MANIFEST_KINDS})(?:List)?["']? *(?:[,}}#]|$)""", re.M)
STAMP = re.compile(r"(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d:\d\d)(?:\.\d+)? ?(Z|[+-]\d\d:?\d\d)?")
TOO_LARGE = f"it is larger than the limit of {LARGEST_FILE // 2**20} MiB a file"


class Collector:
    def __init__(self, origin: str, progress: Callable[[str], None]) -> None:
        self.dump = Dump(origin, is_of_files=True)
        self.problems: list[str] = []
        self._progress = progress

    def read_all(self, members: Iterable[Member]) -> None:
        count = size = 0
        try:
            for member in members:
                count, size = count + 1, size + member.size
                self._progress(f"Reading {self.dump.origin}: {count:,} files, {size // 2**20:,} MiB")
                self._consider(member)
        except DAMAGE as error:
            self.problems.append(f"{self.dump.origin} is damaged or cut off ({cause_of(error)})")
            self.dump.gaps = dict.fromkeys(KINDS, "the archive is damaged")

    def read_one(self, path: str, data: bytes) -> None:
        if len(data) > LARGEST_FILE:
            self._spoil(path, Broken(TOO_LARGE), "", layouts.kind_at(path))
        else:
            self._read(path, texts.decoded(data), layouts.kind_at(path), is_alone=True)

    def _consider(self, member: Member) -> None:
        is_stamp = member.path.rpartition("/")[2] == "timestamp" and member.size < 4096
        if not is_stamp and not layouts.is_worth_a_look(member.path):
            return
        kind = layouts.kind_at(member.path)
        try:
            if member.size > LARGEST_FILE:
                raise Broken(TOO_LARGE)
            text = texts.decoded(member.read())
        except (Broken, *DAMAGE) as error:
            self._spoil(member.path, Broken(cause_of(error)), "", kind)
            return
        if is_stamp:
            self._stamp(text)
        elif kind or MENTION.search(text) or texts.TABLE.match(text):
            self._read(member.path, text, kind, is_alone=False)

    def _stamp(self, text: str) -> None:
        """A must-gather notes when it began, and when it ended."""
        for day, time, zone in STAMP.findall(text):
            try:
                stamped = utc(datetime.fromisoformat(f"{day}T{time}{zone}"))
            except (ValueError, OverflowError):
                continue
            self.dump.stamped = max(self.dump.stamped or stamped, stamped)

    def _read(self, path: str, text: str, kind: Kind | None, is_alone: bool) -> None:
        if kind and not is_alone:
            self.dump.listed.add(kind)
            self.dump.sort = (
                "must-gather" if layouts.GATHERED.match(path) else self.dump.sort or "Insights archive"
            )
            if not text.strip():
                self._spoil(path, Broken("it is empty"), "", kind)
        for document, piece in texts.documents(text):
            try:
                if isinstance(document, Broken):
                    raise document
                self._take(document, kind, is_listed=False)
            except Broken as error:
                self._spoil(path, error, piece, kind)
            except RecursionError:
                self._spoil(path, Broken(TOO_DEEP), piece, kind)

    def _take(self, document: Any, expected: Kind | None, is_listed: bool) -> None:
        if isinstance(document, list):
            document = {"kind": "List", "items": document}
        if not isinstance(document, dict):
            return
        if "items" in document:
            self._take_list(document, expected)
        elif document.get("kind") in workloads.KINDS:
            workloads.add(self.dump.workloads, document["kind"], document)
        elif kind := _kind_of(document, expected):
            meta = document.get("metadata")
            if isinstance(meta, dict) and not meta.get("name") and meta.get("generateName"):
                meta["name"] = meta["generateName"]
            if not isinstance(meta, dict) or not isinstance(meta.get("name"), str):
                raise Broken(f"a {kind.manifest_kind} has no metadata.name")
            self.dump.add(kind, document)
            if is_listed and kind.only in ("", meta["name"]) and meta.get("creationTimestamp"):
                self.dump.listed.add(kind)

    def _take_list(self, document: dict[str, Any], expected: Kind | None) -> None:
        items = document["items"] if isinstance(document["items"], list) else []
        own = _kind_of(document | {"kind": str(document.get("kind")).removesuffix("List")}, None)
        if own and not own.only:
            self.dump.listed.add(own)
        # `oc` writes its keys in order, so a List's own kind comes after its items.
        is_cut = "apiVersion" in document and "kind" not in document
        errors = []
        for item in items[: -1 if is_cut else None]:
            try:
                self._take(item, own or expected, is_listed=True)
            except Broken as error:
                errors.append(error)
        if is_cut:
            raise Broken("its List is cut off", -1)
        if errors:
            raise errors[0]

    def _spoil(self, path: str, error: Broken, text: str, kind: Kind | None) -> None:
        line = " at its end" if error.line < 0 else f", line {error.line}" if error.line else ""
        self.problems.append(f"{path}{line}: {error}")
        mentioned = set(MENTION.findall(text))
        for each in [kind] if kind else [one for one in KINDS if one.manifest_kind in mentioned]:
            self.dump.gaps[each] = "a file of them is broken"


def _kind_of(document: dict[str, Any], expected: Kind | None) -> Kind | None:
    """A typed List's items, and some of an Insights archive, do not say what they are."""
    if not document.get("kind"):
        return expected if "metadata" in document else None
    version, meta = document.get("apiVersion"), document.get("metadata")
    named = [kind for kind in KINDS if kind.manifest_kind == document["kind"]]
    named = [kind for kind in named if not version or kind.group == str(version).rpartition("/")[0]]
    name = meta.get("name") if isinstance(meta, dict) else None
    return next((kind for kind in named if not (kind.only and name) or kind.only == name), None)
