"""Reads the annotations by which a MachineSet of either API asks for rollouts, and holds their state."""

import difflib
import re
from collections.abc import Callable, Iterable, Iterator
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import msgspec
from cronsim import CronSim, CronSimError

from engine.apis.meta import Labelled, Raw, Unreadable, utc
from engine.durations import TEN_YEARS, parse_duration
from statecharts.model import names
from statecharts.model.records import EPOCH
from statecharts.model.rollouts import AwaitedWorkloads, FailedAttempt, RolloutDrain, RolloutSettings, Window
from statecharts.policies.rollouts.holds import unknown_keys

SHORTEST_AGE = 3600
MOST_FALLBACKS = 20
INSTANCE_TYPE = re.compile(r"[a-z][-a-z0-9]*\.[-a-z0-9]+")
MOST_NAMED = 5  # of the unknown keys
WINDOW = "a cron schedule, a duration and a time zone, such as '0 2 * * SAT 4h Europe/Berlin'"


def _mode(text: str) -> Raw:
    if text.lower() not in ("auto", "manual"):
        raise ValueError("must be auto or manual")
    return {"is_auto": text.lower() == "auto"}


def _surge(text: str) -> Raw:
    found = re.fullmatch(r"([0-9]{1,4}) ?(%?)", text)
    if not found or not 0 < int(found[1]) <= (100 if found[2] else 1000):
        raise ValueError("must be a number from 1 to 1000, or a percentage from 1% to 100%")
    return {"max_surge": int(found[1]), "surge_is_percent": bool(found[2])}


def _seconds(text: str) -> float:
    seconds = parse_duration(text)
    if seconds is None or not 1 <= seconds <= TEN_YEARS:
        raise ValueError("must have a duration of up to ten years in d, h, m or s, such as 4h or 30d")
    return seconds


def _max_age(text: str) -> Raw:
    if (seconds := _seconds(text)) < SHORTEST_AGE:
        raise ValueError("must be at least 1h (m stands for minutes, and a month is 30d)")
    return {"max_age": seconds}


def _window(text: str) -> Raw:
    text = re.sub(r"(?<=[0-9]) (?=[dhms]\b)", "", text)  # so that a duration such as `4 h` is one word
    words = [word.strip("\"',;") for word in text.split()]
    if len(words) not in (6, 7):
        raise ValueError(f"must be {WINDOW}")
    window = Window(" ".join(words[:5]), _seconds(words[5]), *words[6:])
    try:
        opens = next(CronSim(window.schedule, EPOCH.astimezone(ZoneInfo(window.zone))), None)
    except CronSimError as error:
        raise ValueError(f"must begin with a cron schedule ({str(error).lower()})") from None
    except (ZoneInfoNotFoundError, ValueError, OSError):
        raise ValueError("must end with a time zone, such as UTC or Europe/Berlin") from None
    if opens is None:
        raise ValueError("must have a cron schedule that comes true")
    return {"window": window}


def _fallbacks(text: str) -> Raw:
    types = tuple(dict.fromkeys(filter(None, map(str.strip, text.lower().split(",")))))
    if len(types) > MOST_FALLBACKS or not all(map(INSTANCE_TYPE.fullmatch, types)):
        raise ValueError(f"must be up to {MOST_FALLBACKS} instance types, such as m6a.xlarge,m5.xlarge")
    return {"fallback_types": types}


def _start(text: str) -> Raw:
    try:
        start = utc(datetime.fromisoformat(text.upper().removesuffix(" ALL")))
    except (ValueError, OverflowError, Unreadable):
        start = EPOCH
    if start.year <= EPOCH.year:
        raise ValueError("must be a time such as 2026-02-17T10:42:00Z, with or without the word all after it")
    return {"request": text, "start": start, "replaces_all": text.lower().endswith(" all")}


def _switch(field: str) -> Callable[[str], Raw]:
    def read(text: str) -> Raw:
        if text.lower() not in ("true", "false"):
            raise ValueError("must be true or false")
        return {field: text.lower() == "true"}

    return read


READERS: dict[str, Callable[[str], Raw]] = {
    names.ROLLOUT_ANNOTATION: _mode,
    names.MAX_SURGE_ANNOTATION: _surge,
    names.MAX_AGE_ANNOTATION: _max_age,
    names.WINDOW_ANNOTATION: _window,
    names.FALLBACK_ANNOTATION: _fallbacks,
    names.ROLLOUT_START_ANNOTATION: _start,
    names.ROLLOUT_PAUSED_ANNOTATION: _switch("is_paused"),
    names.ROLLOUT_ABORTED_ANNOTATION: _switch("is_aborted"),
}
NOTES = {
    names.ROLLOUT_DRAIN_ANNOTATION: ("drain", RolloutDrain),
    names.ROLLOUT_AWAITED_ANNOTATION: ("awaited", AwaitedWorkloads),
    names.ROLLOUT_FAILURE_ANNOTATION: ("failure", FailedAttempt),
}
FOR_USERS = (*READERS, names.REPAIR_IMAGE_ANNOTATION)
KNOWN = {
    *FOR_USERS,
    *NOTES,
    names.ROLLOUT_DONE_ANNOTATION,
    names.ABORT_DONE_ANNOTATION,
    names.FORMER_IMAGE_ANNOTATION,
    names.FORMER_USER_DATA_ANNOTATION,
}
TEMPLATE_PATHS = ("spec.template.metadata", "spec.template.spec.metadata")


def _unknown(meta: Labelled, templates: Iterable[Labelled]) -> Iterator[str]:
    """A pause, a window or a hold that is silently ignored would cost Machines."""
    for part, key in unknown_keys(meta.labels, meta.annotations, KNOWN):
        yield f"metadata.{part}s.{key}: {_advice(key, part, is_on_the_set=True)}"
    for path, template in zip(TEMPLATE_PATHS, templates, strict=False):
        for part, key in unknown_keys(template.labels, template.annotations):
            yield f"{path}.{part}s.{key}: {_advice(key, part, is_on_the_set=False)}"


def _advice(key: str, part: str, is_on_the_set: bool) -> str:
    if key in FOR_USERS:
        return "must be an annotation of the MachineSet itself"
    if key == names.DO_NOT_DISRUPT_ANNOTATION:
        return "belongs on a Machine, a Node or a pod" if is_on_the_set else "must be an annotation"
    known = {ours.partition("/")[2]: ours for ours in (*FOR_USERS, names.DO_NOT_DISRUPT_ANNOTATION)}
    word = key.partition("/")[2].lower()
    if near := difflib.get_close_matches(word, known, 1) or [name for name in known if word and word in name]:
        return f"is unknown; did you mean the annotation {known[near[0]]}?"
    return f"is no {part} that machinelog knows"


def rollout_settings(meta: Labelled, *templates: Labelled) -> RolloutSettings:
    """`templates` are the metadata that the set gives its Machines, and then their Nodes."""
    annotations, fields = meta.annotations, Raw()
    problems = list(islice(_unknown(meta, templates), MOST_NAMED))
    for key in (key for key in READERS if key in annotations):
        text = annotations[key][:1000].strip()
        if key == names.ROLLOUT_START_ANNOTATION and annotations.get(names.ROLLOUT_DONE_ANNOTATION) == text:
            continue
        try:
            fields |= READERS[key](text)
        except ValueError as error:
            problems.append(f"metadata.annotations.{key}: {error}, not {text[:100]!r}")
    for key, (field, type) in NOTES.items():
        try:
            fields[field] = _note(annotations[key], type) if key in annotations else None
        except (msgspec.DecodeError, Unreadable, OverflowError):
            problems.append(f"metadata.annotations.{key}: is not as machinelog wrote it")
    if names.ABORT_DONE_ANNOTATION in annotations:
        fields["abort_is_done"] = True
        if "request" in fields:  # a later one than the abort met
            fields["is_aborted"] = False
    return RolloutSettings(**fields, invalid="; ".join(problems))


def _note(text: str, type: type[object]) -> object:
    note = msgspec.json.decode(text, type=type)
    if isinstance(note, RolloutDrain):
        ended, short_since = (time and utc(time) for time in (note.ended, note.short_since))
        return msgspec.structs.replace(note, ended=ended, short_since=short_since)
    if isinstance(note, AwaitedWorkloads):
        return msgspec.structs.replace(note, since=utc(note.since))
    return note
