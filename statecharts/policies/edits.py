"""How two views of one object differ.

`differences` compares them, and everything that tells of a change starts from its answer. `edits` is the part
of that answer which people and controllers set, as opposed to what they report in a status.
"""

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from statecharts.model import names
from statecharts.model.aws import AwsSpec
from statecharts.model.rollouts import RolloutSettings
from statecharts.model.views import MachineView, NodeView, ObjectView, PoolView, SetView
from statecharts.policies.drift import FIELDS

Path = tuple[str, ...]
CREATION = "creation"  # stands for a field, where a record names the manager that created an object
DELETE_MARKS = (*names.DELETE_ANNOTATIONS, names.CAPI_DELETE_ANNOTATION)
SKIP_DRAIN_MARKS = (names.SKIP_DRAIN_ANNOTATION, names.CAPI_SKIP_DRAIN_ANNOTATION)
EDITED_ANNOTATIONS = (*DELETE_MARKS, *SKIP_DRAIN_MARKS, names.DO_NOT_DISRUPT_ANNOTATION)
LABELS = ("metadata", "labels")
ANNOTATIONS = ("metadata", "annotations")
TEMPLATE = ("spec", "template")

# All that can be compared if one of the views was set aside. Its other attributes are unknown, and not empty.
ALWAYS_READ = ("deleted", "finalizers", "set_aside")
SHARED = ("wanted_authority", "infra_name", "aws")  # by Machines and sets
# The attributes that people and controllers set, in the order in which their edits are listed.
EDITED: dict[type[ObjectView], tuple[str, ...]] = {
    MachineView: (*SHARED, "annotations", "pre_drain", "pre_terminate"),
    SetView: ("replicas", "delete_policy", "template_labels", "rollout", *SHARED),
    NodeView: ("cordoned", "labels"),
    PoolView: ("paused", "selector", "max_unavailable", "target"),
}
# The fields of a spec that a view has under another name.
SPEC_FIELDS = {
    "wanted_authority": "authoritativeAPI",
    "pre_drain": "lifecycleHooks.preDrain",
    "pre_terminate": "lifecycleHooks.preTerminate",
    "delete_policy": "deletePolicy",
    "cordoned": "unschedulable",
    "selector": "nodeSelector",
    "max_unavailable": "maxUnavailable",
    "target": "configuration.name",
}


class Edit(NamedTuple):
    field: str
    old: str  # empty where it is not set
    new: str
    path: Path  # in the object


# Each attribute of a view that differs. The annotations and those in EDITED come with their fields.
Differences = dict[str, list[Edit]]


def differences(old: ObjectView, new: ObjectView, attributes: Iterable[str]) -> Differences:
    """Among those attributes. A Machine has sixty, and most of a log is views."""
    if type(old) is not type(new):
        return {}
    changed = [name for name in attributes if getattr(old, name) != getattr(new, name)]
    if old.set_aside or new.set_aside:
        return {name: [] for name in changed if name in ALWAYS_READ}
    return {name: _fields(name, old, new) for name in changed}


def edits(old: ObjectView, new: ObjectView) -> list[Edit]:
    changed = differences(old, new, EDITED.get(type(new), ()))
    if annotations := changed.get("annotations"):
        by_key = {edit.field: edit for edit in annotations}
        changed["annotations"] = [by_key[key] for key in EDITED_ANNOTATIONS if key in by_key]
    return [edit for fields in changed.values() for edit in fields]


def spec_edits(old: AwsSpec | None, new: AwsSpec | None, within: Path = ()) -> list[Edit]:
    if old is None or new is None:
        return []
    found = [
        Edit(name, normal(getattr(old, field)), normal(getattr(new, field)), (*within, *name.split(".")))
        for field, (name, normal) in FIELDS.items()
    ]
    found += (edit._replace(path=(*within, "tags")) for edit in _keys("tag ", (), old.tags, new.tags))
    was, now = (", ".join(sorted(balancer.name for balancer in spec.load_balancers)) for spec in (old, new))
    found.append(Edit("loadBalancers", was, now, (*within, "loadBalancers")))
    return [edit for edit in found if edit.old != edit.new]


def _fields(attribute: str, old: ObjectView, new: ObjectView) -> list[Edit]:
    if attribute != "annotations" and attribute not in EDITED.get(type(new), ()):
        return []
    was, now = getattr(old, attribute), getattr(new, attribute)
    machine_spec = (*TEMPLATE, "spec") if isinstance(new, SetView) else ("spec",)
    match attribute:
        case "aws":
            return spec_edits(was, now, (*machine_spec, "providerSpec", "value"))
        case "infra_name":
            return [Edit("infrastructureRef", was, now, (*machine_spec, "infrastructureRef", "name"))]
        case "annotations":
            return _keys("", ANNOTATIONS, was, now)
        case "labels":
            return _keys("label ", LABELS, was, now)
        case "template_labels":
            return _keys("template label ", (*TEMPLATE, *LABELS), was, now)
        case "rollout":
            was, now = _as_annotations(was), _as_annotations(now)
            return [Edit(key, was[key], now[key], (*ANNOTATIONS, key)) for key in now if was[key] != now[key]]
        case "pre_drain" | "pre_terminate":
            was, now = (", ".join(hook.name for hook in hooks) for hooks in (was, now))
    field = SPEC_FIELDS.get(attribute, attribute)
    edit = Edit(field, _text(was), _text(now), ("spec", *field.split(".")))
    return [edit] if edit.old != edit.new else []


def _as_annotations(rollout: RolloutSettings) -> dict[str, str]:
    window = rollout.window
    opening = f"{window.schedule} for {window.seconds / 3600:g}h {window.zone}" if window else ""
    return {
        names.ROLLOUT_ANNOTATION: "auto" if rollout.is_auto else "",
        names.ROLLOUT_START_ANNOTATION: rollout.request,
        names.ROLLOUT_PAUSED_ANNOTATION: _text(rollout.is_paused),
        names.ROLLOUT_ABORTED_ANNOTATION: _text(rollout.is_aborted),
        names.MAX_SURGE_ANNOTATION: f"{rollout.max_surge}{'%' if rollout.surge_is_percent else ''}",
        names.MAX_AGE_ANNOTATION: f"{rollout.max_age / 3600:g}h" if rollout.max_age else "",
        names.WINDOW_ANNOTATION: opening,
        names.FALLBACK_ANNOTATION: ",".join(rollout.fallback_types),
    }


def _text(value: object) -> str:
    if value is None or value is False:
        return ""
    return "true" if value is True else str(value)


def _keys(noun: str, within: Path, old: Mapping[str, str], new: Mapping[str, str]) -> list[Edit]:
    keys = sorted({key for key, _ in old.items() ^ new.items()})
    return [Edit(noun + key, _value(old, key), _value(new, key), (*within, key)) for key in keys]


def _value(mapping: Mapping[str, str], key: str) -> str:
    return (mapping[key] or '""') if key in mapping else ""
