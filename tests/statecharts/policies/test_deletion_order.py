from datetime import timedelta

import pytest
from msgspec.structs import replace

from statecharts.model.records import EPOCH
from statecharts.model.views import Condition, MachineView, NodeView, Ref, SetView
from statecharts.policies.deletion_order import in_deletion_order, may_go_before_annotated

READY = {"Ready": "True", "DiskPressure": "False"}
# From the oldest to the newest: its Node's conditions, and the Machine's own fields.
MACHINES = {
    "well": (READY, {}),
    "pressed": (READY | {"DiskPressure": "True"}, {}),
    "silent": ({"Ready": "Unknown", "DiskPressure": "Unknown"}, {}),
    "annotated": (READY, {"annotations": {"machine.openshift.io/delete-machine": "yes"}}),
    "joining": (None, {"node": None}),
    "failed": (READY, {"error_message": "gone"}),
    "down": ({"Ready": "False"}, {}),
    "checked": (READY, {"unmet_gate": Condition("HealthCheckSucceeded", "False")}),
    "lost": (None, {}),
    "unlinked": (READY, {"node": None}),
}


def objects(api, policy=""):
    views, nodes = [], []
    for number, (name, (conditions, fields)) in enumerate(MACHINES.items()):
        same = {"name": name, "uid": name, "provider_id": f"aws:///a/i-{number}"}
        same["created"] = EPOCH + timedelta(days=number)
        views.append(MachineView(**same, api=api, **{"node": Ref(name)} | fields))
        if conditions:
            nodes.append(NodeView(**same, conditions=tuple(Condition(*pair) for pair in conditions.items())))
    return views, SetView(name="web", uid="web", created=EPOCH, api=api, delete_policy=policy), nodes


@pytest.mark.parametrize(
    ("api", "policy", "rest"),
    [
        ("MachineAPI", "Random", "joining checked down lost pressed silent unlinked well"),
        ("MachineAPI", "Oldest", "well pressed silent joining down checked lost unlinked"),
        ("MachineAPI", "Newest", "unlinked lost checked down joining silent pressed well"),
        ("ClusterAPI", "Random", "joining lost checked down pressed silent unlinked well"),
        ("ClusterAPI", "Oldest", "joining lost pressed down checked silent well unlinked"),
        ("ClusterAPI", "Newest", "lost joining checked down pressed silent unlinked well"),
    ],
)
def test_the_order(api, policy, rest):
    ordered = [view.name for view in in_deletion_order(*objects(api, policy))]
    assert ordered == ["annotated", "failed", *rest.split()]


@pytest.mark.parametrize(
    ("api", "rivals"), [("MachineAPI", ["annotated", "failed"]), ("ClusterAPI", ["annotated"])]
)
def test_which_machines_may_go_in_place_of_an_annotated_one(api, rivals):
    views, of, _ = objects(api)
    assert [view.name for view in views if may_go_before_annotated(view, of)] == rivals
    assert may_go_before_annotated(replace(views[0], mirror=replace(views[0], deleted=EPOCH)), of)
