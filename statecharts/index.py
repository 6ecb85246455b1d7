"""A many-to-many lookup, from keys such as an IP or an owner to the ids that have them."""

from collections.abc import Iterable

Key = tuple[str, str]


class Index:
    def __init__(self) -> None:
        self._ids: dict[Key, set[str]] = {}
        self._keys: dict[str, tuple[Key, ...]] = {}

    def put(self, id: str, keys: Iterable[Key]) -> None:
        """Files `id` under exactly these keys. Those with an empty value are left out."""
        new = tuple(key for key in dict.fromkeys(keys) if key[1])
        old = self._keys.get(id, ())
        if new == old:
            return
        for key in old:
            self._ids[key].discard(id)
            if not self._ids[key]:
                del self._ids[key]
        for key in new:
            self._ids.setdefault(key, set()).add(id)
        if new:
            self._keys[id] = new
        else:
            del self._keys[id]

    def find(self, *keys: Key) -> list[str]:
        """Sorted, so that no decision depends on the order of a set."""
        return sorted({id for key in keys for id in self._ids.get(key, ())})
