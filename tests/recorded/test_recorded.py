"""Every later version must rebuild the same state from the logs and snapshots of every earlier one."""

import json

import msgspec
import pytest

from engine.demo.stories import STORIES
from projections.history.verify import first_divergence
from projections.status.overview import overview
from statecharts.model.records import FORMAT
from statecharts.state import snapshot
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply
from tests.places import RECORDED
from tests.recorded.record import records_in

LOGS = sorted(RECORDED.parent.glob("format-*/*.jsonl.gz"))
DECIDED_OTHERWISE = ("format-2/rollout.",)  # as CHANGELOG.md says


def label(path):
    return f"{path.parent.name}/{path.name}"


each_log = pytest.mark.parametrize("path", LOGS, ids=label)


def with_keys_of(old, new):
    """Keys may be added."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {key: with_keys_of(old[key], new.get(key, "missing")) for key in old}
    if isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        return list(map(with_keys_of, old, new))
    return new


def test_every_story_is_recorded_in_the_present_format():
    assert {path.name.partition(".")[0] for path in LOGS if path.parent.name == f"format-{FORMAT}"} == set(
        STORIES
    )


@each_log
def test_it_rebuilds_the_same_state(path):
    fleet, then = (
        Fleet(),
        json.loads(path.with_name(f"{path.name.partition('.')[0]}.status.json").read_text()),
    )
    for record in records_in(path):
        apply(fleet, record)
    assert with_keys_of(then, json.loads(msgspec.json.encode(overview(fleet)))) == then


@each_log
def test_a_snapshot_at_any_round_leads_to_the_same_end(path):
    records, fleet, followers = records_in(path), Fleet(), []
    for record in records:
        if fleet.seq and record.time != fleet.now:
            followers.append(Fleet())
            apply(followers[-1], snapshot.take(fleet))
        for each in (fleet, *followers):
            apply(each, record)
    assert followers and all(overview(each) == overview(fleet) for each in followers)
    assert all(snapshot.state_of(each) == snapshot.state_of(fleet) for each in followers)


@pytest.mark.parametrize("path", [e for e in LOGS if not label(e).startswith(DECIDED_OTHERWISE)], ids=label)
def test_this_version_decides_the_same(path):
    """If a decision is changed on purpose, say so in CHANGELOG.md, and leave that log out here."""
    assert first_divergence(records_in(path)) is None
