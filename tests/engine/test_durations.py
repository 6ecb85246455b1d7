"""How long a duration is in an option, in a rollout's annotation and in a field that Kubernetes parses."""

import pytest

from engine.apis.meta import Metadata, Unreadable, seconds_in
from engine.apis.rollout_annotations import rollout_settings
from engine.cli.values import duration
from engine.errors import UserError

IN_GO = {
    "4h": 14400,
    "90m": 5400,
    "1h30m": 5400,
    "30m1h": 5400,
    "1.5h": 5400,
    "2.h": 7200,
    "1h.5m": 3630,
    "+2h": 7200,
    "1h500ms": 3600.5,
    "1h250000us": 3600.25,
    "1h250000\u00b5s": 3600.25,
    "1h250000\u03bcs": 3600.25,
    "1h500000000ns": 3600.5,
}
ONLY_OURS = {"4 h": 14400, "30d": 2592000, "1d12h": 129600, "1 d": 86400}
NOWHERE = ["", "4", "h", ".h", "4H", "4  h", "1h 30m", "4 hours", "1w", "-4h", "1e3h", "4h30", "\u0664h"]


def in_an_option(text):
    try:
        return duration(text, "--retain")
    except UserError:
        return None


def in_an_annotation(text):
    meta = Metadata(name="web", annotations={"machinelog.io/max-age": text})
    settings = rollout_settings(meta)
    return None if settings.invalid else settings.max_age


def in_a_field(text):
    try:
        return seconds_in(text, "spec.nodeStartupTimeout")
    except Unreadable:
        return None


def everywhere(text):
    return [in_an_option(text), in_an_annotation(text), in_a_field(text)]


@pytest.mark.parametrize(("text", "seconds"), IN_GO.items())
def test_a_duration_of_go_is_as_long_everywhere(text, seconds):
    assert everywhere(text) == pytest.approx([seconds] * 3, abs=1e-6)


@pytest.mark.parametrize(("text", "seconds"), ONLY_OURS.items())
def test_days_and_spaces_are_refused_only_where_kubernetes_refuses_them(text, seconds):
    assert everywhere(text) == [seconds, seconds, None]


@pytest.mark.parametrize("text", NOWHERE)
def test_what_is_no_duration_is_refused_everywhere(text):
    assert everywhere(text) == [None, None, None]


def test_zero_needs_no_unit():
    assert [in_an_option("0"), in_a_field("0"), in_a_field(0)] == [0, 0, 0]


def test_ours_end_at_ten_years_and_a_field_is_cut_to_a_hundred():
    assert everywhere("87600h") == [315360000] * 3
    assert everywhere("87601h") == [None, None, 315363600]
    assert everywhere("9" * 400 + "h") == [None, None, 3153600000]
