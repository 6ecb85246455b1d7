"""Merge patches that hold only what would change something."""

from engine.apis.meta import Raw


def difference(present: Raw, wanted: Raw) -> Raw:
    """The part of the merge patch `wanted` that would change something."""
    changes: Raw = {}
    for key, value in wanted.items():
        old = present.get(key)
        if isinstance(value, dict):
            if inner := difference(old if isinstance(old, dict) else {}, value):
                changes[key] = inner
        elif old != value and (old is not None or value != []):
            changes[key] = value
    return changes


def with_finalizer(raw: Raw, finalizer: str) -> Raw:
    """As a part of the metadata."""
    meta = raw["metadata"]
    present = meta.get("finalizers") or []
    return (
        {} if meta.get("deletionTimestamp") or finalizer in present else {"finalizers": [*present, finalizer]}
    )
