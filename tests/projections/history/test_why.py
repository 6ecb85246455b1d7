"""`why`, `replay --changes` and `stats`, and the reasons that `replay` gives."""

import gzip
import json
import tarfile
from datetime import timedelta

import pytest
from typer.testing import CliRunner

from engine.cli import replay
from engine.cli.changes import ChangePrinter
from engine.cli.main import app
from engine.errors import UserError
from projections.history.audit import Audit
from projections.history.why import Why
from statecharts.model import names
from tests.commands import save
from tests.places import RECORDED
from tests.world import START, World, host_name

LOGS = RECORDED.parent


def run(*argv):
    done = CliRunner().invoke(app, list(map(str, argv)), catch_exceptions=False)
    assert done.exit_code == 0
    return done.stdout


@pytest.fixture
def ask(tmp_path):
    return lambda world, *argv: run(*argv, "-f", save(world, tmp_path / "log.jsonl"))


def why(world, name):
    asked = Why(name, Audit())
    for record in world.records:
        asked.feed(record)
    return asked.answer()


def codes(chain):
    return ["likely " * each.likely + each.code for each in chain]


def three(*duties, **changes):
    world = World(duties)
    world.set("web", replicas=3, **changes)
    for number, name in enumerate(["web-a", "web-b", "web-c"], 1):
        world.wait(60)
        world.running(name, number, of="web")
    world.wait(60)
    return world


def together(world, *steps):
    """In one round."""
    facts, report = [], world.report
    world.report = lambda *more: facts.extend(more)
    for step in steps:
        step()
    world.report = report
    report(*facts)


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


def event(seconds, verb, resource, name, user, code=200, query="", **target):
    time = (START + timedelta(seconds=seconds)).isoformat()
    target = {
        "resource": resource,
        "name": name,
        "apiGroup": "machine.openshift.io",
        "namespace": "openshift-machine-api",
    } | target
    return json.dumps(
        {
            "kind": "Event",
            "apiVersion": "audit.k8s.io/v1",
            "verb": verb,
            "requestURI": f"/x?{query}",
            "user": {"username": user},
            "objectRef": target,
            "responseStatus": {"code": code},
            "requestReceivedTimestamp": time,
        }
    )


@pytest.mark.parametrize("form", ["plain", "gzip", "folder", "archive"])
def test_audit_logs_name_the_user(ask, tmp_path, form):
    world = three()
    world.set("web", replicas=2)
    world.wait(1)
    world.machine("web-a", deleted="now")
    lines = [
        event(239.9, "patch", "machinesets", "web", "alice", subresource="scale"),
        event(239.95, "patch", "machinesets", "web", "status-writer", subresource="status"),
        event(240.1, "delete", "machines", "web-a", "refused", code=403),
        event(240.2, "delete", "machines", "web-a", "rehearsing", query="dryRun=All"),
        event(240.2, "delete", "machines", "web-a", "rehearsing")[:-1]
        + ', "requestObject": {"dryRun": ["All"]}}',
        event(240.3, "delete", "machines", "web-a", "elsewhere", namespace="other"),
        event(240.4, "delete", "machines", "web-a", "cut")[:-20],
        "master-0 " + event(240.9, "delete", "machines", "web-a", "bob"),
        event(241.5, "delete", "machines", "web-a", "bob"),
        event(245, "delete", "machines", "web-a", "too-late"),
    ]
    data = "\n".join(lines).encode()
    path = tmp_path / "gather/audit_logs/kube-apiserver/master-0-audit.log.gz"
    path.parent.mkdir(parents=True)
    path.write_bytes(data if form == "plain" else gzip.compress(data))
    with tarfile.open(tmp_path / "gather.tgz", "w:gz") as archive:
        archive.add(tmp_path / "gather", "gather")
    path = {"folder": tmp_path / "gather", "archive": tmp_path / "gather.tgz"}.get(form, path)
    told = ask(world, "replay", "--changes", "--since", "2026-01-01T00:01:00Z", "-o", "json", "-f", path)
    found = [
        (each["action"], each["user"], each["userIsLikely"]) for each in map(json.loads, told.splitlines())
    ]
    assert found == [("scaled", "alice", False), ("deleted", "bob", False)]
    assert json.loads(ask(world, "why", "web-a", "-o", "json", "-f", path))["summary"] == "deleted by bob"
    assert "gather_audit_logs" in ask(world, "why", "web-a")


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


def test_stats(ask):
    world = World([])
    world.running("old", 99)
    for number in range(1, 21):
        world.provisioned(f"m{number}", number, of="ab"[number % 2])
        world.wait(10 * number)
        world.node(host_name(f"10.0.0.{number}"), instance=f"i-{number}", ip=f"10.0.0.{number}")
    world.node(host_name("10.0.0.1"), ready=False)
    world.wait(5)
    world.node(host_name("10.0.0.1"), ready=True)
    world.node(host_name("10.0.0.2"), tainted=True)
    world.wait(5)
    world.node(host_name("10.0.0.2"), tainted=False)
    since = world.fleet.seq + 1
    world.machine("old", deleted="now")
    world.wait(42)
    world.machine("old", drained="now")
    world.machine("bad", phase="Failed", errorReason="InvalidConfiguration")
    found = json.loads(ask(world, "stats", "--by", "set", "-o", "json"))
    assert found["joins"] == {"count": 20, "p50": 100, "p95": 190, "max": 200}
    assert found["drains"] == {"count": 1, "p50": 42, "p95": 42, "max": 42}
    assert found["states"]["Running.NotReady"]["max"] == 5
    assert found["failures"] == [{"stage": "Machine", "cause": "InvalidConfiguration", "count": 1}]
    assert {each["name"]: each["joins"]["max"] for each in found["groups"]} == {
        None: None,
        "a": 200,
        "b": 190,
    }
    later = json.loads(ask(world, "stats", "--since", since, "-o", "json"))
    assert (later["joins"]["count"], later["drains"]["count"]) == (0, 1)


def test_a_state_is_entered_on_the_fact_that_its_guard_read(ask):
    world, node = World([]), host_name("10.0.0.1")
    world.provisioned("web-a", 1)
    world.wait(5)
    together(
        world,
        lambda: world.node(node, instance="i-1", ip="10.0.0.1", tainted=True),
        lambda: world.csr("csr-1", serving=node),
        lambda: world.machine("web-a", phase="Provisioning"),
    )
    world.machine("web-a", deleted="now", drainTimeout=30, phase="Deleting")
    world.node(node, cordoned=True)
    world.wait(31)
    world.machine("web-a", annotations={names.DRAINED_ANNOTATION: node})
    lines = ask(world, "replay", "web-a").splitlines()
    (initializing,) = [each for each in lines if "Running.Initializing" in each]
    assert initializing.endswith(f"saw Node {node} registered, tainted")
    assert next(e for e in lines if "Deleting.Terminating" in e).endswith(
        "saw its drain end after nodeDrainTimeout"
    )


@pytest.mark.parametrize("name", [[], ["web"], None])
def test_a_log_longer_than_the_look_ahead_is_told_the_same(monkeypatch, name):
    path = LOGS / "format-1/scale.jsonl.gz"
    if name is None:  # the Machine that went last
        name = [json.loads(run("replay", "-o", "json", "-f", path).splitlines()[-1])["name"]]
    whole = run("replay", *name, "-f", path).splitlines()[1:]
    monkeypatch.setattr(replay, "LOOK_AHEAD", 25)
    assert run("replay", *name, "-f", path).splitlines()[1:] == whole and len(whole) > 20


def test_a_node_that_is_linked_late_has_its_machine_told_from_what_was_known(monkeypatch, ask):
    monkeypatch.setattr(replay, "LOOK_AHEAD", 10)
    world, node = World([]), host_name("10.0.0.1")
    world.provisioned("web-a", 1)
    for number in range(2, 12):
        world.wait(1)
        world.running(f"other-{number}", number)
    world.wait(1)
    world.machine("web-a", annotations={names.SKIP_DRAIN_ANNOTATION: ""})
    world.wait(1)
    world.node(node, instance="i-1", ip="10.0.0.1")
    story = ask(world, "replay", node)
    assert f"saw Machine annotated {names.SKIP_DRAIN_ANNOTATION}" in story
    assert f"saw Node {node} registered" in story and "Now   Running.Ready" in story
    assert "saw Machine already" not in story and "other-" not in story
    assert "saw Machine already" in ask(world, "replay", "web-a")
