"""The names that a log can hold may grow, and never shrink."""

import json

import pytest

from statecharts.model.records import FORMAT
from tests.places import RECORDED
from tests.recorded.names import paths, stored_names


def pinned(format):
    return json.loads((RECORDED.parent / f"format-{format}" / "names.json").read_text())


def missing(earlier, now):
    """A text field may become a choice among fixed values. The states' own list then vouches for those."""
    found = paths(now)
    return sorted(
        paths(earlier)
        - found
        - {
            each.partition(": ")[0] + ": str"
            for each in found
            if ".state: =" in each or ".authority: =" in each
        }
    )


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
def test_every_name_of_every_format_is_still_understood(format):
    assert missing(pinned(format), stored_names()) == []


def test_every_present_name_is_pinned():
    """After adding one, run `python -m tests.recorded.names tests/recorded/format-N` for the unreleased N."""
    assert sorted(paths(stored_names()) - paths(pinned(FORMAT))) == []


def test_a_rename_is_noticed_and_a_class_name_is_no_part_of_the_format():
    text = json.dumps(pinned(1))
    for name in ("ruler", "Evacuate", "node_came_late", "Deleting.Draining", "NeverJoined"):
        assert missing(pinned(1), json.loads(text.replace(name, "renamed"))), name
    assert missing(pinned(1), json.loads(text.replace("LaunchPlan", "Renamed"))) == []
