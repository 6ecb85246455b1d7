"""Reads an object's conditions, and merges ours into them, keeping everyone else's."""

from collections.abc import Iterable
from datetime import datetime

from engine.apis.meta import Raw, WireCondition, compact
from statecharts.model.views import Condition

# By type and status. Any other condition that is False is a Warning.
SEVERITIES = {
    ("Paused", "False"): "Info",
    ("Synchronized", "False"): "Error",
    ("Synchronized", "Unknown"): "Info",
}


def holds(conditions: Iterable[WireCondition], type: str) -> bool:
    return any(condition.type == type and condition.status == "True" for condition in conditions)


def true_since(conditions: Iterable[WireCondition], type: str) -> datetime | None:
    return next((condition.view().since for condition in conditions if holds([condition], type)), None)


def merged(
    status: Raw,
    ours: Iterable[Condition],
    now: str,
    diagnostics: Iterable[Condition] = (),
    severities: bool = True,
) -> list[Raw]:
    """The conditions of `status`, unchanged if they say the same. A time moves only when its status does.

    A diagnostic is added only once it is False.
    """
    present: list[Raw] = status.get("conditions") or []
    by_type = {condition.get("type") or "": condition for condition in present}
    shown = [found for found in diagnostics if found.status == "False" or found.type in by_type]
    changed = False
    for condition in (*ours, *shown):
        old = by_type.get(condition.type, {})
        said = {"status": condition.status, "reason": condition.reason, "message": condition.message}
        if all(old.get(key, "") == value for key, value in said.items()):
            continue
        if severities:
            usual = "Warning" if condition.status == "False" else ""
            said["severity"] = SEVERITIES.get((condition.type, condition.status), usual)
        since = old.get("lastTransitionTime") if old.get("status") == condition.status else None
        by_type[condition.type] = compact(said) | {"type": condition.type, "lastTransitionTime": since or now}
        changed = True
    return [by_type[type] for type in sorted(by_type)] if changed else present
