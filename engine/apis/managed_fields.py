"""Reads from `metadata.managedFields` which field manager made a change.

That goes into the record and not into the view, so a change of ownership alone makes no record.
"""

from msgspec.structs import replace

from engine.apis.meta import Raw
from statecharts.model.records import MachineSeen, NodeSeen, ObjectSeen, PoolSeen, SetSeen
from statecharts.model.views import ObjectView
from statecharts.policies.edits import CREATION, Path, edits

LONGEST_NAME = 128  # the API server's own limit
MOST_FIELDS = 50


def with_managers(fact: ObjectSeen, before: ObjectView | None, entries: object) -> ObjectSeen:
    """With no view from before, it names the creator, and the managers of what a set or a pool has now."""
    if not isinstance(entries, list) or not isinstance(fact, MachineSeen | SetSeen | NodeSeen | PoolSeen):
        return fact
    view = fact.view
    managers = {}
    writers = [entry for entry in entries if isinstance(entry, dict) and entry.get("subresource") != "status"]
    if before is None and not isinstance(fact, NodeSeen):
        managers[CREATION] = _creator(writers)
    # To list the fields that a new set or pool has, it is compared with one that has none of them.
    if before is None and isinstance(fact, SetSeen):
        before = replace(fact.view, replicas=-1, aws=fact.view.aws and type(fact.view.aws)())
    elif before is None and isinstance(fact, PoolSeen):
        before = type(view)(name=view.name, uid=view.uid, created=view.created)
    changes = edits(before, view) if before else []
    for edit in changes[:MOST_FIELDS]:
        if edit.new:  # nobody owns a field that was removed
            managers[edit.field] = _names([entry for entry in writers if _sets(_at(entry, edit.path))])
    managers = {field: name for field, name in managers.items() if name}
    return replace(fact, managers=managers) if managers else fact


def _creator(writers: list[Raw]) -> str:
    """An update owns the maps that it made, which "." stands for. An apply owns only their fields."""
    owners = [entry for entry in writers if _at(entry, ("spec",)) is not None]
    made = [entry for entry in owners if "." in (_at(entry, ("spec",)) or ())]
    return _names(made or [entry for entry in owners if entry.get("operation") == "Apply"])


def _at(entry: Raw, path: Path) -> Raw | None:
    fields = entry.get("fieldsV1")
    for key in path:
        fields = fields.get(f"f:{key}") if isinstance(fields, dict) else None
    return fields if isinstance(fields, dict) else None


def _sets(fields: Raw | None) -> bool:
    return fields is not None and fields.keys() != {"."}


def _names(entries: list[Raw]) -> str:
    found = {entry["manager"][:LONGEST_NAME] for entry in entries if isinstance(entry.get("manager"), str)}
    return " or ".join(sorted(name for name in found if name and name.isprintable())[:3])
