"""Brings the times that the fold took from records back to the present, once they prove to lie ahead.

What began at such a time then counts as having just begun, so no wait, back-off or limit is cut short.
"""

from datetime import datetime

import msgspec
from msgspec import Struct, structs

from statecharts.model.records import ClockCorrected, Restored
from statecharts.state import snapshot
from statecharts.state.fleet import Fleet


def correct(fleet: Fleet, record: ClockCorrected) -> None:
    fleet.corrections.append(record)
    # How long EC2 has not listed such an instance is no longer known.
    missed = fleet.instances.missed.items()
    fleet.instances.missed = {id: (first, last) for id, (first, last) in missed if last <= record.time}
    for entity in fleet.entities():
        entity.timer = None  # the new run sets each again
    _clamped(snapshot.state_of(fleet), record.time)


def restored_at(record: Restored, time: datetime) -> Restored:
    """A snapshot from the future, as if it had been taken at `time`."""
    state = _clamped(snapshot.read(record), time)
    return structs.replace(record, time=time, state=msgspec.Raw(msgspec.json.encode(state)))


def _clamped(value: object, now: datetime) -> object:
    """Changes it in place, so that a field that is added later is covered too.

    Views and records are frozen, and stay as they were observed.
    """
    if isinstance(value, datetime):
        return min(value, now)
    if isinstance(value, dict):
        value.update({key: _clamped(item, now) for key, item in value.items()})
    elif isinstance(value, list):
        value[:] = [_clamped(item, now) for item in value]
    elif isinstance(value, Struct) and not value.__struct_config__.frozen:
        for name, item in structs.asdict(value).items():
            setattr(value, name, _clamped(item, now))
    return value
