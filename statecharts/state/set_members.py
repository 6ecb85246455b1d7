"""A running count of one set's members. It is a cache, which `policies/membership.py` fills on demand."""

from datetime import datetime
from typing import NamedTuple


class Entry(NamedTuple):
    is_owned: bool
    is_fully_labeled: bool
    ready_since: datetime | None


class SetMembers:
    def __init__(self, rule: object) -> None:
        self.rule = rule  # all of the set that membership depends on
        self.entries: dict[str, Entry] = {}  # by Machine id
        self.unowned: set[str] = set()
        self.fully_labeled = self.ready = 0  # of those that it owns
        self.derived: object = None  # what a rollout has worked out from them
        self.changed: set[str] = set()  # the Machines that have changed since

    def keep(self, derived: object) -> None:
        self.derived, self.changed = derived, set()

    def note_changed(self, id: str) -> None:
        if self.derived is not None:
            self.changed.add(id)

    def put(self, id: str, entry: Entry | None) -> None:
        self.note_changed(id)
        self._count(self.entries.pop(id, None), -1)
        self._count(entry, 1)
        self.unowned.discard(id)
        if entry:
            self.entries[id] = entry
            if not entry.is_owned:
                self.unowned.add(id)

    def _count(self, entry: Entry | None, sign: int) -> None:
        if entry and entry.is_owned:
            self.fully_labeled += sign if entry.is_fully_labeled else 0
            self.ready += sign if entry.ready_since else 0
