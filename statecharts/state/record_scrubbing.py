"""Takes the secrets out of whole records: once on their way into the log, and again on their way to a person.

It visits every text in a record, so a new field or a new kind is covered as it is. The second pass is for the
logs of earlier releases, and for the few values that the log must hold exactly.
"""

from typing import Any, TypeVar

from msgspec import Raw, Struct, json
from msgspec.structs import astuple, replace

from statecharts.model import records as r
from statecharts.model.annotations import LISTS, stored_value
from statecharts.model.aws import AwsSpec
from statecharts.model.scrubbing import scrubbed
from statecharts.state import snapshot
from statecharts.state.fleet import Fleet

S = TypeVar("S", bound=Struct)

# The fields that are sent to EC2, or compared with what it has.
EXACT_FIELDS = frozenset({"aws", "plan", "launch", "tags"})
FIRST_SCRUBBED_FORMAT = 3
CONTAINERS = (dict, tuple, Struct, list, set, frozenset)


def for_the_log(fact: S) -> S:
    return _struct(fact, keeps_exact=True)


def for_people(record: S) -> S:
    if isinstance(record, r.Restored):
        state = snapshot.read(record)
        clean = _struct(state, keeps_exact=False)
        return record if clean is state else replace(record, state=Raw(json.encode(clean)))
    return _struct(record, keeps_exact=False)


class LogScrubber:
    """`for_people`, for a live log's records in order. It passes over what their writer has scrubbed."""

    def __init__(self) -> None:
        self._was_scrubbed = False
        self._clean_spec: AwsSpec | None = None  # a set's Machines all have the same

    def __call__(self, record: r.Record) -> r.Record:
        if isinstance(record, r.RunStarted):
            self._was_scrubbed = record.format >= FIRST_SCRUBBED_FORMAT
        elif isinstance(record, r.Restored):
            self._was_scrubbed = snapshot.read(record).run.format >= FIRST_SCRUBBED_FORMAT
        elif self._was_scrubbed and self._has_no_exact_text(record):
            return record
        clean = for_people(record)
        if clean is record and isinstance(record, r.MachineSeen):
            self._clean_spec = record.view.aws
        return clean

    def _has_no_exact_text(self, record: r.Record) -> bool:
        if isinstance(record, r.MachineSeen):
            view = record.view
            annotations = (view.annotations, view.node_annotations, view.synced_annotations)
            has_lists = not all(map(LISTS.isdisjoint, annotations))
            return not (view.launch or view.host or has_lists) and view.aws == self._clean_spec
        if isinstance(record, r.NodeSeen):
            return LISTS.isdisjoint(record.view.annotations)
        if isinstance(record, r.EffectSucceeded):
            return record.plan is None
        return isinstance(record, (r.Transitioned, r.TimerSet, r.TimerFired, r.Voided, r.CsrSeen))


def scrub_fleet(fleet: Fleet) -> None:
    """For a reader that shows only the end of a long log, this costs far less than scrubbing each record."""
    state = snapshot.state_of(fleet)
    gaps = fleet.gaps
    if (clean := _struct(state, keeps_exact=False)) is not state:
        snapshot.load(fleet, r.Restored(seq=fleet.seq, time=fleet.now, state=Raw(json.encode(clean))))
        fleet.gaps = gaps


def _struct(struct: S, keeps_exact: bool) -> S:
    """Like the functions below, it gives the same object if there is nothing to hide, which is the rule."""
    changes: dict[str, Any] = {}
    for name, value in zip(struct.__struct_fields__, astuple(struct), strict=True):
        if not value:
            continue
        if type(value) is str:
            if (text := scrubbed(value)) != value:
                changes[name] = text
        elif isinstance(value, CONTAINERS) and not (keeps_exact and name in EXACT_FIELDS):
            if isinstance(value, dict) and name.endswith("annotations"):
                clean = _annotations(value, keeps_exact)
            else:
                clean = _value(value, keeps_exact)
            if clean is not value:
                changes[name] = clean
    return replace(struct, **changes) if changes else struct


def _value(value: Any, keeps_exact: bool) -> Any:
    clean: Any
    if type(value) is str:
        return scrubbed(value)
    if isinstance(value, Struct):
        return _struct(value, keeps_exact)
    if isinstance(value, dict):
        clean = {_value(key, keeps_exact): _value(item, keeps_exact) for key, item in value.items()}
    elif isinstance(value, (tuple, list, set, frozenset)):
        clean = type(value)([_value(item, keeps_exact) for item in value])
    else:
        return value
    return value if clean == value else clean


def _annotations(given: dict[str, str], keeps_exact: bool) -> dict[str, str]:
    clean = {scrubbed(key): stored_value(key, value) for key, value in given.items()}
    if not keeps_exact:
        clean |= {key: scrubbed(clean[key]) for key in LISTS.intersection(clean)}
    return given if clean == given else clean
