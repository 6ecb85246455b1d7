"""The patch that corrects a pool's five counts, and nothing else of its status."""

from msgspec import structs

from engine.apis.meta import Raw
from statecharts.model.views import Counts


def count_changes(raw: Raw, counts: Counts, now: str) -> Raw:
    present = raw.get("status") or {}
    wanted = dict(zip(Counts.__struct_encode_fields__, structs.astuple(counts), strict=True))
    is_right = bool(present) and all(present.get(key, 0) == value for key, value in wanted.items())
    return {} if is_right else wanted
