"""One cluster at a time, however the objects arrive."""

import json
import shutil

import pytest

from engine.errors import UserError
from projections.findings.diagnosis import diagnosis
from tests.engine.sources.dumps.reading import read, saved
from tests.manifests import applied, as_list, at, healthy, machine, node, pool


def cluster(name, *numbers):
    objects = [machine(f"web-{n}", n, f"ip-10-0-0-{n}.ec2.internal") for n in numbers]
    objects = json.loads(json.dumps(objects).replace('cluster": "demo"', f'cluster": "{name}"'))
    return objects + [node(n) for n in numbers]


def in_folders(folder, one, other):
    saved(folder, as_list(one), "both/one/all.yaml")
    return saved(folder, as_list(other), "both/other/all.yaml").parent.parent


ARRIVALS = {
    "two-files": lambda to, one, other: [saved(to, as_list(one), "a"), saved(to, as_list(other), "b")],
    "documents": lambda to, one, other: [saved(to, f"{as_list(one)}---\n{as_list(other)}")],
    "appended": lambda to, one, other: [saved(to, as_list(one) + as_list(other))],
    "one-list": lambda to, one, other: [saved(to, as_list(one + other))],
    "folder": lambda to, one, other: [in_folders(to, one, other)],
    "archive": lambda to, one, other: [shutil.make_archive(to / "a", "gztar", in_folders(to, one, other))],
}


@pytest.mark.parametrize("arrival", ARRIVALS)
def test_two_clusters_are_refused_by_name(tmp_path, arrival):
    assert len(read(*ARRIVALS[arrival](tmp_path, cluster("red", 1, 2), cluster("red", 3, 4))).machines) == 4
    with pytest.raises(UserError, match=r"several clusters: red in .*; blue in "):
        read(*ARRIVALS[arrival](tmp_path, cluster("red", 1, 2), cluster("blue", 3, 4)))


def masters(minute):
    found = pool("master", 0)
    found["metadata"]["creationTimestamp"] = at(minute)
    return [found]


@pytest.mark.parametrize(
    ("one", "same", "other", "words"),
    [
        (masters(1), masters(1), masters(2), "installed at 2025-02-17 10:02"),
        (
            [node(1, "master")],
            [node(1, "master"), node(2, "master")],
            [node(2, "master")],
            "Node ip-10-0-0-2",
        ),
        (healthy()[:2], [node(2), node(3)], [node(3), node(4)], "demo in .*Node ip-10-0-0-3"),
    ],
    ids=["pools", "control-planes", "machines-and-nodes"],
)
def test_clusters_without_names_are_told_apart(tmp_path, one, same, other, words):
    assert read(in_folders(tmp_path, one, same)).seq
    with pytest.raises(UserError, match=words):
        read(in_folders(tmp_path, one, other))


def test_a_machine_with_a_copied_label_is_no_second_cluster(tmp_path):
    named = {
        "apiVersion": "config.openshift.io/v1",
        "kind": "Infrastructure",
        "metadata": {"name": "cluster"},
    }
    objects = [applied(named, infrastructureName="red"), *cluster("red", 1), *cluster("blue", 2)]
    assert len(read(saved(tmp_path, as_list(objects))).machines) == 2
    with pytest.raises(UserError, match="several clusters"):
        read(saved(tmp_path, as_list(objects[:-1])))


def test_lists_of_two_times_are_not_counted_together(tmp_path):
    later = node(1)
    later["metadata"]["resourceVersion"] = "2"
    found = diagnosis(read(in_folders(tmp_path, [node(1), node(2), pool("worker", 2)], [later, node(3)])))
    assert found.findings == [] and "Nodes (they were listed at several times" in "".join(found.not_checked)
