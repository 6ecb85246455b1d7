from datetime import datetime

import pytest

from engine.apis.kinds import CAPI_SETS, SETS
from engine.apis.meta import Metadata
from engine.apis.rollout_annotations import KNOWN, rollout_settings
from engine.sandbox import capi_manifests, manifests
from statecharts.model import names
from statecharts.policies.rollouts.holds import KNOWN_ON_MACHINES
from statecharts.policies.rollouts.requests import current_or_next


def settings(key, value, **more):
    given = {key: value} | {key.replace("_", "-"): value for key, value in more.items()}
    return rollout_settings(Metadata(annotations={f"machinelog.io/{k}": v for k, v in given.items()}))


@pytest.mark.parametrize(
    ("key", "good", "bad"),
    [
        ("rollout", [" auto\n", "Auto", "manual"], ["", "true", "automatic"]),
        ("max-surge", ["3", "25%", "100 %"], ["0", "0%", "101%", "-1", "two", "1.5", "9" * 5000]),
        ("max-age", ["720h", "30d", "1h30m", "60m"], ["1m", "59m59s", "30", "0s", "a month", "9999999d"]),
        (
            "window",
            ["0 2 * * SAT 4h Europe/Berlin", "0 2 * * 1-5 90m", "0 2 * * 6 4 h", "'0 2 * * *', 4h, UTC"],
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
    assert [settings(key, value).invalid for value in good] == [""] * len(good)
    for value in bad:
        assert settings(key, value).invalid.startswith(f"metadata.annotations.machinelog.io/{key}: must ")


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
    assert settings("window", "0 2 * * SAT 4 h Europe/Berlin").window == window
    assert current_or_next(window, datetime.fromisoformat(now)) == tuple(
        map(datetime.fromisoformat, (opens, closes))
    )


def test_a_mistyped_key_is_invalid_and_our_other_keys_are_not():
    assert (
        "did you mean the annotation machinelog.io/rollout-paused?"
        in settings("rollout-pause", "true").invalid
    )
    for key in ("rollout-done", "repair-boot-image", "former-boot-image", "former-user-data"):
        assert settings(key, "x").invalid == ""


@pytest.mark.parametrize(
    ("kind", "path"),
    [
        (SETS, "metadata"),
        (SETS, "spec.template.metadata"),
        (SETS, "spec.template.spec.metadata"),
        (CAPI_SETS, "metadata"),
        (CAPI_SETS, "spec.template.metadata"),
    ],
)
@pytest.mark.parametrize(
    ("part", "key", "is_invalid"),
    [
        ("annotations", "machinelog.io/pause", True),
        ("annotations", "machinelog.io/maintenance-window", True),
        ("annotations", "machinelog.io/zzz", True),
        ("annotations", "MachineLog.io/rollout-paused", True),
        ("annotations", "rollout.machinelog.io/paused", True),
        ("labels", "machinelog.io/rollout-paused", True),
        ("labels", "machinelog.io/do-not-disrupt", True),
        ("annotations", "notmachinelog.io/pause", False),
        ("labels", "example.com/machinelog.io", False),
    ],
)
def test_any_key_of_ours_that_means_nothing_there_is_invalid(kind, path, part, key, is_invalid):
    made = manifests.machine_set("web", 1, manifests.provider_spec("ami-1"))
    made = place = made if kind is SETS else capi_manifests.machine_set("web", 1)
    for step in (*path.split("."), part):
        place = place.setdefault(step, {})
    place[key] = "true"
    assert kind.view(made).rollout.invalid.partition(": ")[0] == f"{path}.{part}.{key}" * is_invalid


def test_no_annotation_that_machinelog_writes_is_taken_for_an_unknown_one():
    ours = {
        constant
        for constant in vars(names).values()
        if isinstance(constant, str) and constant.startswith("machinelog.io/")
    }
    assert ours - {names.OUR_PREFIX} - KNOWN - KNOWN_ON_MACHINES == set()


@pytest.mark.parametrize("text", ["", "{}", "[1]", '{"machine": 1}', "yes"])
def test_a_damaged_note_holds_the_set(text):
    whole = '{"machine":"a","node":"n","nodeUid":"u","workloads":[],"ended":"2026-01-01T00:00:00"}'
    assert settings("rollout-drain", whole).drain.ended == datetime.fromisoformat("2026-01-01T00:00Z")
    for key in ("rollout-drain", "rollout-failure"):
        assert settings(key, text).invalid.endswith(f"{key}: is not as machinelog wrote it")


def test_an_abort_stands_until_a_later_request():
    first, later = "2026-02-17T10:42:00Z", "2026-02-18T10:42:00Z"
    assert settings("rollout-start", first, rollout_aborted="true").is_aborted
    done = {"rollout_aborted": "true", "rollout_abort_done": "true", "rollout_done": first}
    assert settings("rollout-start", first, **done).is_aborted
    assert not settings("rollout-start", later, **done).is_aborted
