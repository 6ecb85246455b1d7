"""Which user made a change, by the API server's audit log."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable
from datetime import datetime, timedelta
from itertools import chain
from operator import attrgetter
from typing import NamedTuple

CLOCK_SKEW = timedelta(seconds=2)  # between two clocks, of which one may give whole seconds
WATCH_LAG = timedelta(seconds=60)


class Write(NamedTuple):
    """A request that succeeded."""

    time: datetime
    kind: str  # as the log names it, such as CapiMachine
    name: str  # empty for the deletion of a collection
    verb: str  # create, update or delete
    user: str
    manager: str = ""
    is_scale: bool = False


class User(NamedTuple):
    name: str = ""
    is_likely: bool = False


class Audit:
    def __init__(self, writes: Iterable[Write] = (), files: int = 0) -> None:
        self.files = files
        self._writes: defaultdict[tuple[str, str, str], list[Write]] = defaultdict(list)
        for write in sorted(writes):
            self._writes[write.kind, write.name, write.verb].append(write)

    def at(self, kind: str, name: str, verb: str, stamp: datetime) -> User:
        """For a creation or a deletion that the object dates. A later deletion would change nothing.

        But an earlier one may be a dry run, which a log without request bodies does not show.
        """
        if found := self._between(kind, name, verb, stamp - CLOCK_SKEW, stamp + CLOCK_SKEW):
            return User(found[0].user, len({write.user for write in found}) > 1)
        return _last(self._between(kind, "", verb, stamp - CLOCK_SKEW, stamp + CLOCK_SKEW), is_sure=False)

    def deleter(self, kind: str, name: str, created: datetime, seen: datetime) -> User:
        """For an object that went without a deletionTimestamp."""
        found = self._between(kind, name, "delete", created, seen + CLOCK_SKEW)
        return _last(found, is_sure=True) if found else self.at(kind, name, "delete", seen)

    def editor(
        self, kind: str, name: str, after: datetime, seen: datetime, manager: str, scales: bool
    ) -> User:
        """`after` is when the object was last seen without the change."""
        managers = ("", *manager.split(" or "))

        def fitting(first: datetime, last: datetime) -> list[Write]:
            writes = self._between(kind, name, "update", first, last)
            writes = [write for write in writes if scales or not write.is_scale]
            return [write for write in writes if not manager or write.manager in managers]

        if found := fitting(after, seen):
            return _last(found, is_sure=seen - found[-1].time < WATCH_LAG)
        return _last(fitting(seen - CLOCK_SKEW, seen + CLOCK_SKEW), is_sure=False)

    def last_deletion(self, name: str) -> Write | None:
        writes = chain.from_iterable(self._writes.values())
        return max((write for write in writes if (write.name, write.verb) == (name, "delete")), default=None)

    def _between(self, kind: str, name: str, verb: str, first: datetime, last: datetime) -> list[Write]:
        writes = self._writes.get((kind, name, verb), [])
        time = attrgetter("time")
        return writes[bisect_left(writes, first, key=time) : bisect_right(writes, last, key=time)]


def _last(found: list[Write], is_sure: bool) -> User:
    if not found:
        return User()
    return User(found[-1].user, is_likely=not is_sure or len({write.user for write in found}) > 1)
