"""Reads the annotations by which a MachineSet of either API asks for rollouts."""

import difflib
import re
from collections.abc import Callable, Iterator
from datetime import datetime
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from engine.apis.meta import Raw, Unreadable, utc
from projections.wording import UNITS
from statecharts.model import names
from statecharts.model.records import EPOCH
from statecharts.model.rollouts import RolloutSettings, Window

PART = r"(\d{1,9}(?:\.\d+)?) ?([dhms])"
PREFIX = "machinelog.io/"
LONGEST = 3650 * 86400
MOST_FALLBACKS = 20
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
    parts = re.findall(PART, text) if re.fullmatch(f"(?:{PART})+", text) else []
    seconds = sum(float(count) * dict(UNITS)[unit] for count, unit in parts)
    if not 1 <= seconds <= LONGEST:
        raise ValueError("must have a duration from 1s to ten years, such as 4h or 30d")
    return seconds


def _window(text: str) -> Raw:
    words = [each.strip("\"',;") for each in text.split()]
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
    types = tuple(dict.fromkeys(filter(None, (each.strip() for each in text.lower().split(",")))))
    if len(types) > MOST_FALLBACKS or not all(re.fullmatch(r"[a-z][-a-z0-9]*\.[-a-z0-9]+", e) for e in types):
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
    names.MAX_AGE_ANNOTATION: lambda text: {"max_age": _seconds(text)},
    names.WINDOW_ANNOTATION: _window,
    names.FALLBACK_ANNOTATION: _fallbacks,
    names.ROLLOUT_START_ANNOTATION: _start,
    names.ROLLOUT_PAUSED_ANNOTATION: _switch("is_paused"),
    names.ROLLOUT_ABORTED_ANNOTATION: _switch("is_aborted"),
}


def _mistyped(annotations: dict[str, str]) -> Iterator[str]:
    """A pause or a window that is silently ignored would cost Machines."""
    known = {key.removeprefix(PREFIX) for key in READERS}
    for key in annotations.keys() - READERS.keys() - {names.ROLLOUT_DONE_ANNOTATION}:
        if key.startswith(names.DO_NOT_DISRUPT_PREFIX):
            yield f"metadata.annotations.{key}: belongs on a Machine, a Node or a pod"
        elif key.startswith(PREFIX) and (
            near := difflib.get_close_matches(key.removeprefix(PREFIX), known, 1)
        ):
            yield f"metadata.annotations.{key}: is unknown; did you mean {PREFIX}{near[0]}?"


def rollout_settings(annotations: dict[str, str]) -> RolloutSettings:
    fields: Raw = {}
    problems = sorted(_mistyped(annotations))
    for key in (each for each in READERS if each in annotations):
        text = annotations[key][:1000].strip()
        if key == names.ROLLOUT_START_ANNOTATION and annotations.get(names.ROLLOUT_DONE_ANNOTATION) == text:
            continue
        try:
            fields |= READERS[key](text)
        except ValueError as error:
            problems.append(f"metadata.annotations.{key}: {error}, not {text[:100]!r}")
    return RolloutSettings(**fields, invalid="; ".join(problems))
