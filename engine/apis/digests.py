"""Short hashes that tell whether some part of an object has changed."""

import hashlib
from collections.abc import Iterable

import msgspec

from engine.apis.meta import Raw
from statecharts.model.views import Taint


def short_hash(parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:12]


def digest(raw: Raw) -> str:
    """Changes with all that a mirror is made from, and not with the status."""
    meta = raw["metadata"]
    keys = ("uid", "labels", "annotations", "ownerReferences", "finalizers", "deletionTimestamp")
    return short_hash([raw.get("spec"), *(meta.get(key) or None for key in keys)])


def node_digest(taints: Iterable[Taint], labels: dict[str, str]) -> str:
    parts = [sorted((taint.key, taint.effect, taint.value) for taint in taints), sorted(labels.items())]
    return short_hash(parts) if any(parts) else ""
