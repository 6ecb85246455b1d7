"""`rollout plan` and `rollout status` on dumps."""

import json

import pytest

from engine.sandbox import manifests
from tests.commands import machinelog
from tests.manifests import PROVIDER, answer, applied, as_list, codes, machine, node
from tests.places import SHARED


def outdated_set(count=3, **annotations):
    machine_set = manifests.machine_set("web", count, PROVIDER | {"instanceType": "m7i.large"})
    machine_set = applied(machine_set, namespace="openshift-machine-api")
    machine_set["metadata"]["annotations"] = {f"machinelog.io/{k}": v for k, v in annotations.items()}
    owner = {"kind": "MachineSet", "name": "web", "uid": machine_set["metadata"]["uid"], "controller": True}
    machines = [machine(f"web-{n}", n, f"ip-10-0-0-{n}.ec2.internal") for n in range(1, count + 1)]
    for member in machines:
        member["metadata"] |= {"labels": machine_set["spec"]["template"]["metadata"]["labels"]}
        member["metadata"]["ownerReferences"] = [owner]
    return [machine_set, *machines, *(node(n) for n in range(1, count + 1))]


def pod(name, number, **meta):
    spec = {"nodeName": f"ip-10-0-0-{number}.ec2.internal"}
    meta |= {"name": name, "namespace": "shop", "labels": {"app": name}}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec, "status": {"phase": "Running"}}


def budget(name, allowed):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "shop"},
        "spec": {"selector": {"matchLabels": {"app": name}}},
        "status": {"disruptionsAllowed": allowed},
    }


def plan(*argv, text=None):
    done = machinelog("rollout", "plan", "-o", "json", *argv, input=text)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["machineSets"]


def test_a_plan_gives_the_order_the_values_the_holds_and_what_blocks_a_drain(tmp_path):
    objects = outdated_set()
    objects[-1]["status"]["conditions"][0]["status"] = "False"
    files = {
        "objects.yaml": objects,
        "namespaces/shop/core/pods.yaml": [
            pod("batch", 1, annotations={"machinelog.io/do-not-disrupt": "true"}),
            pod("db", 2),
            pod("cache", 2),
        ],
        "namespaces/shop/policy/poddisruptionbudgets.yaml": [budget("db", 0), budget("cache", 1)],
    }
    for path, items in files.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(as_list(items))
    (found,) = plan("web", "-f", tmp_path)
    assert [(machine["order"], machine["name"]) for machine in found["machines"]] == [
        (1, "web-3"),
        (2, "web-2"),
        (None, "web-1"),
    ]
    unready, blocked, held = found["machines"]
    assert [(reason["field"], reason["old"], reason["new"]) for reason in unready["reasons"]] == [
        ("instanceType", "m6i.xlarge", "m7i.large")
    ]
    assert blocked["blockedBy"] == [{"pod": "shop/db", "budgets": ["db"]}]
    assert "shop/batch" in held["heldBy"]
    assert answer("status", tmp_path)["machineSets"][0]["outdatedReplicas"] == 3
    text = machinelog("rollout", "plan", "-f", tmp_path).stdout
    assert "instanceType: m6i.xlarge -> m7i.large" in text and "PodDisruptionBudget db allows no" in text


def test_a_malformed_annotation_is_an_invalid_spec():
    assert codes(text=as_list(outdated_set(rollout="auto", window="0 2 * * * 4h"))) == []
    (found,) = answer("diagnose", text=as_list(outdated_set(rollout="auto", window="nightly")))["findings"]
    assert found["code"] == "InvalidSpec" and "machinelog.io/window" in found["cause"]


@pytest.mark.parametrize("whose", ["the control plane", "a MachineDeployment"])
def test_some_sets_never_get_a_rollout(whose):
    objects = outdated_set(rollout="auto")
    assert plan("-f", "-", text=as_list(objects))[0]["machines"][0]["order"] == 1
    if whose == "the control plane":
        objects[0]["spec"]["template"]["metadata"]["labels"][
            "machine.openshift.io/cluster-api-machine-role"
        ] = "master"
    else:
        objects[0]["metadata"]["ownerReferences"] = [
            {"kind": "MachineDeployment", "name": "md", "uid": "1", "controller": True}
        ]
    (found,) = plan("-f", "-", text=as_list(objects))
    assert whose in found["refusal"] and {machine["order"] for machine in found["machines"]} == {None}
    assert codes(text=as_list(objects)) == [("InvalidSpec", "web")]


@pytest.mark.skipif(not SHARED.is_dir(), reason="the dumps are not beside this checkout")
def test_a_real_cluster_shows_no_false_difference():
    dump = SHARED / "dumps" / "must-gather-aws"
    assert [rollout["machines"] for rollout in plan("-f", dump)] == [[], []]
    assert sum(len(rollout["machines"]) for rollout in plan("--all", "-f", dump)) == 3
