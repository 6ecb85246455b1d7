"""Merge patches that hold only what would change something."""

from engine.apis.meta import Raw, compact
from statecharts.model.scrubbing import HIDDEN, scrubbed

MEANT_IF_EMPTY = ("spotMarketOptions", "dynamicHostAllocation")
MAPS = ("labels", "annotations", "matchLabels", "additionalTags")
NEVER_REMOVED = ("authoritativeAPI", "providerID", "instanceID", "machineNamingStrategy", "machineNaming")


def difference(present: Raw, wanted: Raw) -> Raw:
    """The part of the merge patch `wanted` that would change something."""
    changes: Raw = {}
    for key, value in wanted.items():
        old = present.get(key)
        if isinstance(value, dict):
            if inner := difference(old if isinstance(old, dict) else {}, value):
                changes[key] = inner
        elif old != value and (old is not None or value != []) and not _stands_for(value, old):
            changes[key] = value
    return changes


def _stands_for(wanted: object, present: object) -> bool:
    """What we know of a message may have a secret hidden. That is no reason to write over it."""
    is_text = isinstance(wanted, str) and isinstance(present, str)
    return is_text and HIDDEN in str(wanted) and scrubbed(str(present)) == wanted


def with_finalizer(raw: Raw, finalizer: str) -> Raw:
    """As a part of the metadata."""
    meta = raw["metadata"]
    present = meta.get("finalizers") or []
    if meta.get("deletionTimestamp") or finalizer in present:
        return {}
    return {"finalizers": [*present, finalizer]}


def replacement(old: Raw, new: Raw, is_map: bool = False) -> Raw:
    """The merge patch that turns one into the other. An empty field is as good as none, but not in a map."""
    meant = old.keys() if is_map else {*compact(old), *MEANT_IF_EMPTY}.difference(NEVER_REMOVED)
    changes: Raw = {key: None for key in old if key in meant and key not in new}
    for key, value in new.items():
        if isinstance(value, dict) and isinstance(old.get(key), dict):
            if inner := replacement(old[key], value, is_map=key in MAPS):
                changes[key] = inner
        elif old.get(key) != value:
            changes[key] = value
    return changes
