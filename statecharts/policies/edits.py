"""The fields in which two views of one object differ, among those that people and controllers set."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from statecharts.model import names
from statecharts.model.aws import AwsSpec
from statecharts.model.rollouts import RolloutSettings
from statecharts.model.views import ApiObjectView, MachineView, NodeView, ObjectView, PoolView, SetView
from statecharts.policies.drift import FIELDS

Path = tuple[str, ...]
CREATION = "creation"  # stands for a field, where a record names the manager that created an object
MARKS = (*names.DELETE_ANNOTATIONS, names.CAPI_DELETE_ANNOTATION)
MACHINE_ANNOTATIONS = (*MARKS, names.SKIP_DRAIN_ANNOTATION, names.DO_NOT_DISRUPT_ANNOTATION)
LABELS, ANNOTATIONS = ("metadata", "labels"), ("metadata", "annotations")
TEMPLATE = ("spec", "template")


class Edit(NamedTuple):
    field: str
    old: str  # empty where it is not set
    new: str
    path: Path  # in the object


def edits(old: ObjectView, new: ObjectView) -> list[Edit]:
    if old.set_aside or new.set_aside:
        return []
    found: list[Edit] = []
    if isinstance(old, NodeView) and isinstance(new, NodeView):
        found += [
            _spec("unschedulable", old.cordoned, new.cordoned),
            *_keys("label", LABELS, old.labels, new.labels),
        ]
    elif isinstance(old, MachineView) and isinstance(new, MachineView):
        found += [*_of_either(old, new, ("spec",)), *_of_machine(old, new)]
    elif isinstance(old, SetView) and isinstance(new, SetView):
        found += [*_of_set(old, new), *_of_either(old, new, (*TEMPLATE, "spec"))]
    elif isinstance(old, PoolView) and isinstance(new, PoolView):
        found += [
            _spec("paused", old.paused, new.paused),
            _spec("nodeSelector", old.selector, new.selector),
            _spec("maxUnavailable", old.max_unavailable, new.max_unavailable),
            _spec("configuration.name", old.target, new.target),
        ]
    return [each for each in found if each.old != each.new]


def spec_edits(old: AwsSpec | None, new: AwsSpec | None, within: Path = ()) -> list[Edit]:
    if old is None or new is None or old == new:
        return []
    found = [
        Edit(name, normal(getattr(old, field)), normal(getattr(new, field)), (*within, *name.split(".")))
        for field, (name, normal) in FIELDS.items()
    ]
    found += (each._replace(path=(*within, "tags")) for each in _keys("tag", (), old.tags, new.tags))
    was, now = (", ".join(sorted(each.name for each in spec.load_balancers)) for spec in (old, new))
    found.append(Edit("loadBalancers", was, now, (*within, "loadBalancers")))
    return [each for each in found if each.old != each.new]


def _of_either(old: ApiObjectView, new: ApiObjectView, spec: Path) -> Iterator[Edit]:
    yield _spec("authoritativeAPI", old.wanted_authority, new.wanted_authority)
    yield Edit("infrastructureRef", old.infra_name, new.infra_name, (*spec, "infrastructureRef", "name"))
    yield from spec_edits(old.aws, new.aws, (*spec, "providerSpec", "value"))


def _of_machine(old: MachineView, new: MachineView) -> Iterator[Edit]:
    for key in MACHINE_ANNOTATIONS:
        if old.annotations.get(key) != new.annotations.get(key):
            yield Edit(key, _value(old.annotations, key), _value(new.annotations, key), (*ANNOTATIONS, key))
    for kind, was, now in (
        ("preDrain", old.pre_drain, new.pre_drain),
        ("preTerminate", old.pre_terminate, new.pre_terminate),
    ):
        if was != now:
            before, after = (", ".join(each.name for each in hooks) for hooks in (was, now))
            yield _spec(f"lifecycleHooks.{kind}", before, after)


def _of_set(old: SetView, new: SetView) -> Iterator[Edit]:
    yield Edit("replicas", str(old.replicas), str(new.replicas), ("spec", "replicas"))
    yield _spec("deletePolicy", old.delete_policy, new.delete_policy)
    yield from _keys("template label", (*TEMPLATE, *LABELS), old.template_labels, new.template_labels)
    was, now = _rollout(old.rollout), _rollout(new.rollout)
    yield from (Edit(key, was[key], now[key], (*ANNOTATIONS, key)) for key in now)


def _rollout(of: RolloutSettings) -> dict[str, str]:
    at = of.window
    return {
        names.ROLLOUT_ANNOTATION: "auto" * of.is_auto,
        names.ROLLOUT_START_ANNOTATION: of.request,
        names.ROLLOUT_PAUSED_ANNOTATION: _text(of.is_paused),
        names.ROLLOUT_ABORTED_ANNOTATION: _text(of.is_aborted),
        names.MAX_SURGE_ANNOTATION: f"{of.max_surge}{'%' * of.surge_is_percent}",
        names.MAX_AGE_ANNOTATION: f"{of.max_age / 3600:g}h" if of.max_age else "",
        names.WINDOW_ANNOTATION: f"{at.schedule} for {at.seconds / 3600:g}h {at.zone}" if at else "",
        names.FALLBACK_ANNOTATION: ",".join(of.fallback_types),
    }


def _spec(field: str, old: object, new: object) -> Edit:
    return Edit(field, _text(old), _text(new), ("spec", *field.split(".")))


def _text(value: object) -> str:
    return "true" if value is True else str(value or "")


def _keys(noun: str, within: Path, old: Mapping[str, str], new: Mapping[str, str]) -> Iterator[Edit]:
    for key in sorted({key for key, _ in old.items() ^ new.items()}):
        yield Edit(f"{noun} {key}", _value(old, key), _value(new, key), (*within, key))


def _value(of: Mapping[str, str], key: str) -> str:
    return of[key] or '""' if key in of else ""
