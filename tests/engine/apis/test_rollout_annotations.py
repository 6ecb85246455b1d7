from datetime import datetime

import pytest

from engine.apis.rollout_annotations import rollout_settings
from statecharts.policies.window import current_or_next


def settings(key, value):
    return rollout_settings({f"machinelog.io/{key}": value})


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("rollout", [" auto\n", "Auto", "manual"], ["", "true", "automatic"]),
        ("max-surge", ["3", "25%", "100 %"], ["0", "0%", "101%", "-1", "two", "1.5", "9" * 5000]),
        ("max-age", ["720h", "30d", "1h30m"], ["30", "0s", "a month", "9999999d"]),
        (
            "window",
            ["0 2 * * SAT 4h Europe/Berlin", "0 2 * * 1-5 90m", "'0 2 * * *', 4h, UTC"],
            [
                "0 2 * * *",
                "61 2 * * * 4h",
                "0 2 30 2 * 4h",
                "0 2 * * * 4h Mars/Base",
                "0 2 * * * 4h ../x",
                "0 2 * * * 4h Europe",
            ],
        ),
        (
            "fallback-types",
            ["m5.large", "m5.large, c7i-flex.2xlarge,", ""],
            ["m5 large", "m5.large;m4.large"],
        ),
        (
            "rollout-start",
            ["2026-02-17T10:42:00Z", "2026-02-17 10:42+01:00 all"],
            ["now", "all", "9999-12-31"],
        ),
        ("rollout-paused", ["true", "False"], ["yes", ""]),
    ],
)
def test_a_malformed_annotation_is_named(key, good, bad):
    assert [settings(key, each).invalid for each in good] == [""] * len(good)
    for each in bad:
        assert settings(key, each).invalid.startswith(f"metadata.annotations.machinelog.io/{key}: must ")


@pytest.mark.parametrize(
    ("now", "opens", "closes"),
    [
        ("2026-01-03T00:59:59Z", "2026-01-03T01:00Z", "2026-01-03T05:00Z"),
        ("2026-01-03T04:59:59Z", "2026-01-03T01:00Z", "2026-01-03T05:00Z"),
        ("2026-01-03T05:00:00Z", "2026-01-10T01:00Z", "2026-01-10T05:00Z"),
        ("2026-07-01T12:00:00Z", "2026-07-04T00:00Z", "2026-07-04T04:00Z"),
    ],
)
def test_a_window_follows_its_time_zone(now, opens, closes):
    window = settings("window", "0 2 * * SAT 4h Europe/Berlin").window
    assert current_or_next(window, datetime.fromisoformat(now)) == tuple(
        map(datetime.fromisoformat, (opens, closes))
    )


def test_a_mistyped_key_is_invalid_and_our_other_keys_are_not():
    assert "did you mean machinelog.io/rollout-paused?" in settings("rollout-pause", "true").invalid
    for key in ("rollout-done", "repair-boot-image", "former-boot-image", "former-user-data"):
        assert settings(key, "x").invalid == ""
