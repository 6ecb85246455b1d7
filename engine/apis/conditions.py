"""Merges our conditions into an object's, and keeps everyone else's."""

from collections.abc import Iterable

from engine.apis.meta import Raw
from statecharts.model.views import Condition


def merged(present: list[Raw], ours: Iterable[Condition], now: str, severities: bool = True) -> list[Raw]:
    """Gives `present` itself if it says the same. A time moves only when the status does."""
    by_type = {each.get("type") or "": each for each in present}
    changed = False
    for condition in ours:
        old = by_type.get(condition.type, {})
        new = {"type": condition.type, "status": condition.status}
        new |= {
            key: value
            for key, value in (("reason", condition.reason), ("message", condition.message))
            if value
        }
        if all(old.get(key, "") == new.get(key, "") for key in ("status", "reason", "message")):
            continue
        if severities and condition.status == "False":
            new["severity"] = {"Paused": "Info", "Synchronized": "Error"}.get(condition.type, "Warning")
        elif severities and condition.status == "Unknown" and condition.type == "Synchronized":
            new["severity"] = "Info"
        since = old.get("lastTransitionTime") if old.get("status") == condition.status else None
        by_type[condition.type] = new | {"lastTransitionTime": since or now}
        changed = True
    return [by_type[type] for type in sorted(by_type)] if changed else present


def with_diagnostics(conditions: list[Raw], diagnostics: tuple[Condition, ...], now: str) -> list[Raw]:
    shown = {each.get("type") for each in conditions}
    return merged(
        conditions, (each for each in diagnostics if each.status == "False" or each.type in shown), now
    )
