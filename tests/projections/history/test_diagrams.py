"""The README's picture is the current Machine chart. Comparing only its words needs no Graphviz."""

import re
from collections import Counter
from xml.etree import ElementTree

import pytest

from projections.history.diagrams import dot
from statecharts.charts.machine import MACHINE
from tests.places import ROOT

PICTURE = "docs/machine.svg"
STALE = f"The picture is stale. Redraw it: .venv/bin/machinelog diagram --format svg > {PICTURE}"
LABELLED = re.compile(r'^ *(?:subgraph )?(\w+(?: -> \w+)?) [\[{].*?\blabel="((?:[^"\\]|\\.)*)"', re.MULTILINE)


def labels_in_dot(text):
    """Each labelled state, group and arrow, as its name in the graph and its words."""
    return Counter(
        (name.replace(" ", ""), " ".join(re.sub(r"\\[nl]", " ", label).split()))
        for name, label in LABELLED.findall(text)
    )


def labels_in_picture():
    found = Counter()
    for group in ElementTree.parse(ROOT / PICTURE).iterfind(".//{*}g"):
        if words := " ".join(each.text for each in group.iterfind("{*}text")).split():
            name = "graph" if group.get("class") == "graph" else group.findtext("{*}title")
            found[name, " ".join(words)] += 1
    return found


def test_the_readme_shows_the_picture():
    assert f"]({PICTURE})" in (ROOT / "README.md").read_text()


def test_the_picture_shows_the_current_chart():
    assert labels_in_picture() == labels_in_dot(dot(MACHINE)), STALE


@pytest.mark.parametrize(
    ("old", "new"),
    [("(15m)", "(16m)"), ("-> Failed [", "-> Deleted ["), ("\n}", '\nNew [label="New"]\n}')],
    ids=["a deadline", "an arrow's target", "a new state"],
)
def test_a_change_to_the_chart_is_noticed(old, new):
    assert labels_in_dot(dot(MACHINE).replace(old, new)) != labels_in_dot(dot(MACHINE))
