"""`replay`, `replay --changes` and the reason for a transition agree on what a record has changed."""

import pytest
from msgspec.structs import replace

from projections.history.descriptions import describe
from projections.history.entering import topics
from statecharts.model import records as r
from statecharts.model.aws import AwsSpec
from statecharts.model.views import Condition, Hook, MachineView, NodeView, PoolView, SetView
from statecharts.policies.edits import edits
from statecharts.state.fleet import Fleet
from statecharts.state.fold import apply

IDENTITY = {"name": "web", "uid": "u1", "created": r.EPOCH}
RECORDS = {MachineView: r.MachineSeen, SetView: r.SetSeen, NodeView: r.NodeSeen, PoolView: r.PoolSeen}
MACHINE = MachineView(**IDENTITY, phase="Running", aws=AwsSpec(), pre_drain=(Hook("etcd", "operator"),))
SET = SetView(**IDENTITY, replicas=3, aws=AwsSpec())
NODE = NodeView(**IDENTITY, provider_id="i-1", cordoned=True, conditions=(Condition("Ready", "True"),))
POOL = PoolView(**IDENTITY, paused=True)
CAPI_SKIP_DRAIN = "machine.cluster.x-k8s.io/exclude-node-draining"
SKIP_DRAIN = "machine.openshift.io/exclude-node-draining"


def told(old, new):
    """The words of `replay`, the fields of `--changes`, and the topics of the guards."""
    fleet, seen = Fleet(), RECORDS[type(old)]
    apply(fleet, seen(entity=old.uid, view=old))
    record = seen(entity=new.uid, view=new)
    fields = [edit.field for edit in edits(old, new)]
    return describe(fleet, record), fields, [topic for topic, _ in topics(fleet, record)]


@pytest.mark.parametrize("view", [MACHINE, SET, NODE, POOL], ids=lambda view: type(view).__name__)
def test_what_cannot_be_read_has_not_changed(view):
    unread = type(view)(**IDENTITY, set_aside="spec is a list")
    words, fields, _ = told(view, unread)
    assert words.endswith(" set aside (spec is a list)") and "," not in words and not fields
    words, fields, _ = told(unread, view)
    assert words.endswith(" readable again") and "," not in words and not fields
    assert told(view, replace(unread, set_aside=""))[1]


def test_a_machine_that_is_set_aside_is_still_seen_to_be_deleted():
    unread = MachineView(**IDENTITY, set_aside="spec is a list")
    assert told(MACHINE, unread)[2] == []
    assert told(unread, replace(unread, deleted=r.EPOCH)) == ("saw Machine deleted", [], ["deleted"])


@pytest.mark.parametrize("key", [SKIP_DRAIN, CAPI_SKIP_DRAIN])
def test_only_adding_the_annotation_skips_the_drain(key):
    annotated = replace(MACHINE, annotations={key: ""})
    assert told(MACHINE, annotated) == (f"saw Machine annotated {key}", [key], ["skip"])
    assert told(annotated, MACHINE) == ("", [key], [])


def test_the_cluster_apis_delete_annotation_is_told():
    key = "cluster.x-k8s.io/delete-machine"
    assert told(MACHINE, replace(MACHINE, annotations={key: "yes"})) == (
        f"saw Machine annotated {key}",
        [key],
        [],
    )
    assert told(MACHINE, replace(MACHINE, annotations={"example.com/note": "yes"})) == ("", [], [])


def test_a_hook_with_a_new_owner_is_not_removed():
    assert told(MACHINE, replace(MACHINE, pre_drain=(Hook("etcd", "alice"),)))[:2] == ("", [])
    assert told(MACHINE, replace(MACHINE, pre_drain=(Hook("backup"),))) == (
        "saw Machine preDrain hook backup added, preDrain hook etcd removed",
        ["lifecycleHooks.preDrain"],
        ["hooks"],
    )


@pytest.mark.parametrize(
    ("view", "change", "field", "values"),
    [
        (SET, {"replicas": 0}, "replicas", "3 -> 0"),
        (SET, {"delete_policy": "Oldest"}, "deletePolicy", "unset -> Oldest"),
        (SET, {"template_labels": {"tier": "web"}}, "template label tier", "unset -> web"),
        (POOL, {"max_unavailable": "2"}, "maxUnavailable", "unset -> 2"),
    ],
)
def test_an_edit_is_told_with_its_values(view, change, field, values):
    words, fields, _ = told(view, replace(view, **change))
    assert words.endswith(f" {field} {values}") and fields == [field]
