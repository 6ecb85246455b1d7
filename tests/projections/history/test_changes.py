"""`replay --changes`."""

import json

import pytest

from engine.cli.changes import ChangePrinter
from engine.errors import UserError
from projections.history.audit import Audit
from tests.projections.history.asking import three


def test_changes_show_old_and_new_and_leave_out_our_own(ask):
    world = three("machines")
    world.set(
        "web",
        replicas=2,
        aws={"image": {"id": "ami-2"}, "instanceType": "m6i.xlarge", "userDataSecret": "worker-user-data"},
    )
    world.machine("web-a", deleted="now")
    world.wait(60)
    world.machine("web-b", deleted="now")
    found = [json.loads(each) for each in ask(world, "replay", "web", "--changes", "-o", "json").splitlines()]
    assert [
        (each["name"], each["action"], [tuple(f.values()) for f in each["fields"]]) for each in found
    ] == [
        ("web", "created", []),
        ("web", "scaled", [("replicas", "3", "2")]),
        ("web", "edited", [("ami", "ami-1", "ami-2")]),
        ("web-b", "deleted", []),
    ]
    assert "ami ami-1 -> ami-2" in ask(world, "replay", "web")
    assert "ami-2" not in ask(world, "replay", "web", "--since", found[-1]["seq"])
    with pytest.raises(UserError, match="Did you mean web"):
        ask(world, "replay", "wep", "--changes")


def test_changes_can_be_followed(capsys):
    world, printer = three(), ChangePrinter("web", False, True, None, Audit())
    for replicas in (4, 5):
        world.set("web", replicas=replicas)
        while world.records:
            printer.feed(world.records.pop(0))
        printer.flush("the log")
        told = capsys.readouterr().out
        assert told.count("scaled") == 1 and f"scaled {replicas - 1} → {replicas}" in told
        assert ("SEQ" in told) == (replicas == 4)
