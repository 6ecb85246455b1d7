"""Lookups from keys, such as an IP or an owner, to the objects that have them."""

from collections.abc import Callable, Iterable
from typing import TypeVar

Key = tuple[str, str]
T = TypeVar("T")


class Index:
    def __init__(self) -> None:
        self._ids: dict[Key, str | set[str]] = {}  # most keys have one id, and a set for each would be large
        self._keys: dict[str, list[Key]] = {}

    def put(self, id: str, keys: Iterable[Key]) -> None:
        """Files `id` under exactly these keys. Those with an empty value are left out."""
        new = [key for key in keys if key[1]]
        old = self._keys.get(id, [])
        if new == old:
            return
        for key in old:
            held = self._ids.get(key)
            if held == id or held == {id}:
                del self._ids[key]
            elif isinstance(held, set):
                held.discard(id)
        for key in new:
            held = self._ids.setdefault(key, id)
            if isinstance(held, set):
                held.add(id)
            elif held != id:
                self._ids[key] = {held, id}
        if new:
            self._keys[id] = new
        else:
            del self._keys[id]

    def find(self, *keys: Key) -> list[str]:
        """Sorted, so that no decision depends on the order of a set."""
        found: list[str] = []
        for key in keys:
            held = self._ids.get(key)
            if isinstance(held, str):
                found.append(held)
            elif held:
                found.extend(held)
        return found if len(found) < 2 else sorted(set(found))


class Store(dict[str, T]):
    """Objects by id, which can be found by other keys too. Call `reindex` after changing one.

    The index is brought up to date only when it is asked something, which rebuilding from a log seldom does.
    """

    def __init__(self, keys_of: Callable[[T], Iterable[Key]]) -> None:
        super().__init__()
        self._index = Index()
        self._keys_of = keys_of
        self._changed: set[str] = set()

    def reindex(self, id: str) -> None:
        if id in self:
            self._changed.add(id)
        else:
            self._changed.discard(id)
            self._index.put(id, ())

    def put(self, id: str, value: T) -> None:
        self[id] = value
        self.reindex(id)

    def drop(self, id: str) -> None:
        self.pop(id, None)
        self.reindex(id)

    def find(self, *keys: Key) -> list[T]:
        ids = (self._refreshed() if self._changed else self._index).find(*keys)
        return [self[id] for id in ids] if ids else []

    def _refreshed(self) -> Index:
        while self._changed:
            id = self._changed.pop()
            self._index.put(id, self._keys_of(self[id]))
        return self._index
