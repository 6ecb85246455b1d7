"""Why a Machine came, and why it went."""

import json

import pytest

from projections.history.audit import Audit
from projections.history.why import Why
from tests.projections.history.asking import LOGS, run, three, together
from tests.world import host_name


def why(world, name):
    asked = Why(name, Audit())
    for record in world.records:
        asked.feed(record)
    return asked.answer()


def codes(chain):
    return ["likely " * each.likely + each.code for each in chain]


@pytest.mark.parametrize(("duties", "likely"), [(["machines"], ""), ([], "likely ")])
def test_a_scale_down_is_told_from_a_deletion_by_hand(duties, likely):
    world = three(*duties, deletePolicy="Newest")
    world.set("web", replicas=2)
    world.machine("web-c", deleted="now")
    world.gone("Machine", "web-c")
    world.wait(60)
    world.machine("web-a", deleted="now")
    for name in ("web-c", "i-3", host_name("10.0.0.3")):
        answer = why(world, name)
        assert (answer.name, answer.state) == ("web-c", "Deleted")
        assert answer.summary == (
            f"{likely}removed because set web was scaled 3 → 2 (by whom is not recorded); "
            f"{likely}chosen as the newest"
        )
    assert codes(why(world, "web-a").removed) == ["Deleted"]


@pytest.mark.parametrize(("seconds", "code"), [(0.5, "likely ScaledDown"), (30, "Deleted")])
def test_the_watch_of_machines_may_run_a_little_ahead_of_that_of_sets(seconds, code):
    world = three()
    world.machine("web-c", deleted="now")
    world.wait(seconds)
    world.set("web", replicas=2)
    assert codes(why(world, "web-c").removed)[0] == code


def test_a_scale_down_and_its_deletion_in_one_round():
    world = three()
    together(world, lambda: world.machine("web-c", deleted="now"), lambda: world.set("web", replicas=2))
    assert codes(why(world, "web-c").removed)[0] == "likely ScaledDown"


def test_a_new_machine_answers_to_the_vacancy_that_it_fills():
    world = three()
    together(world, lambda: world.machine("web-a", deleted="now"), lambda: world.machine("web-d", of="web"))
    world.wait(60)
    world.set("web", replicas=4)
    world.machine("web-e", of="web")
    world.machine("lone")
    assert why(world, "web-d").summary.startswith("likely created to replace web-a, which was deleted")
    assert why(world, "web-e").summary.startswith("likely created because set web was scaled 3 → 4")
    assert codes(why(world, "lone").created) == ["Created"]


@pytest.mark.parametrize(
    ("duties", "seconds", "code"),
    [(["health"], 301, "Unhealthy"), ([], 299.5, "likely Unhealthy"), ([], 100, "Deleted")],
)
def test_a_health_check(duties, seconds, code):
    world = three(*duties)
    world.check("workers")
    world.node(host_name("10.0.0.1"), ready=False)
    world.wait(seconds)
    world.machine("web-a", deleted="now")
    answer = why(world, "web-a")
    assert codes(answer.removed) == [code]
    assert ("MachineHealthCheck workers" in answer.summary) == (code != "Deleted")


@pytest.mark.parametrize(("duties", "code"), [(["machines"], "SpotReclaimed"), ([], "likely SpotReclaimed")])
def test_a_spot_reclaim(duties, code):
    world = three(*duties)
    world.instance("i-1", spot=True)
    world.notice("i-1")
    world.machine("web-a", deleted="now")
    assert codes(why(world, "web-a").removed) == [code]


def test_deletion_with_a_set():
    world = three()
    world.gone("MachineSet", "web")
    world.machine("web-a", deleted="now")
    assert codes(why(world, "web-a").removed) == ["SetDeleted"]
    assert why(world, "web").state == "Deleted"


@pytest.mark.parametrize(
    "path", sorted(LOGS.glob("format-*/*.jsonl.gz")), ids=lambda p: f"{p.parent.name}/{p.name}"
)
def test_every_recorded_machine_has_an_answer(path):
    steps = [json.loads(line) for line in run("replay", "-o", "json", "-f", path).splitlines()]
    gone = {each["name"] for each in steps if each["to"] == "Deleted"}
    for name in sorted(gone)[:2]:
        answer = json.loads(run("why", name, "-o", "json", "-f", path))
        assert answer["created"] and answer["removed"] and answer["state"] == "Deleted"
    assert "WHAT" in run("stats", "--by", "zone", "-f", path)
    assert "as of" in run("replay", "--changes", "-f", path)


def test_a_boot_image_repair_and_a_rollout():
    told = run("why", "old-v8ncx", "-f", LOGS / "format-1/old-boot-image.jsonl.gz")
    assert "never joined" in told and "repaired the boot image of set old" in told
    path = LOGS / "format-2/rollout.jsonl.gz"
    new = json.loads(run("status", "-o", "json", "-f", path))["machines"][0]["name"]
    came = json.loads(run("why", new, "-o", "json", "-f", path))["created"]
    assert came[1]["fields"] == [{"field": "instanceType", "old": "m6i.xlarge", "new": "m7i.xlarge"}]
    went = json.loads(run("why", came[0]["message"].split()[-1], "-o", "json", "-f", path))
    assert went["summary"].startswith(f"removed because a rollout of set web replaced it with {new};")
