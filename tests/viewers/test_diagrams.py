"""Each format, read by the program that it is for. SHOTS=folder keeps the pictures."""

import os
from xml.etree import ElementTree

import pytest

from projections.history.diagrams import CHARTS, CURRENT, LIT
from tests.commands import machinelog, save
from tests.world import World

HOSTILE = 'a"];<img src=x onerror=alert(1)>&lt;\\N\n---%%{init}%%'


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    world = World()
    for number, name in enumerate(["a", "b", HOSTILE], 1):
        world.running(name, number)
    world.machine("a", deleted="now")
    return save(world, tmp_path_factory.mktemp("log") / "log.jsonl")


def drawn(*argv):
    done = machinelog("diagram", *argv)
    assert done.returncode == 0 and not done.stderr, done.stderr
    return done.stdout


def keep(page, name):
    if folder := os.environ.get("SHOTS"):
        page.locator("svg").first.screenshot(path=f"{folder}/{name}.png")


def by_graphviz(page, *argv):
    svg = drawn("--format", "svg", *argv)
    ElementTree.fromstring(svg)
    page.set_content(svg[svg.index("<svg") :])
    return " ".join(" ".join(page.locator("text").all_text_contents()).split())


def by_mermaid(page, script, *argv):
    page.add_script_tag(path=script)
    page.evaluate(
        "async text => { document.body.innerHTML = (await mermaid.render('m', text)).svg }", drawn(*argv)
    )
    return " ".join(page.inner_text("body").split())


@pytest.mark.parametrize("chart", CHARTS.values(), ids=CHARTS)
def test_every_state_guard_and_effect_is_drawn(page, mermaid_js, chart):
    words = [part for path in chart.states for part in path.split(".")]
    if chart.name == "machine":
        words.append("(5m)")
    words += [edge.guard.words for edge in chart.edges]
    words += [action.__name__ for actions in chart.actions.values() for action in actions]
    for name, draw in (
        ("graphviz", by_graphviz),
        ("mermaid", lambda page, *argv: by_mermaid(page, mermaid_js, *argv)),
    ):
        text = draw(page, chart.name)
        keep(page, f"{chart.name}-{name}")
        assert [word for word in words if word.replace("_", " ") not in text] == []


def test_a_machines_path_and_the_counts(page, mermaid_js, log):
    flags = ("-f", log, "--machine", "a", "--counts")
    assert "Running [2]" in by_graphviz(page, *flags)
    keep(page, "path-graphviz")
    assert "Draining" in page.locator(f'g.node:has([fill="{CURRENT}"])').text_content()
    lit = " ".join(" ".join(page.locator(f'text[fill="{LIT}"]').all_text_contents()).split())
    assert "it is deleted" in lit and "has failed" not in lit
    assert "TAKEN it is deleted" in by_mermaid(page, mermaid_js, *flags)
    assert "Draining" in page.locator("g.current").text_content()


def test_a_name_stays_text(page, mermaid_js, log):
    assert HOSTILE.replace("\n", "?") in by_graphviz(page, "-f", log, "--machine", HOSTILE)
    assert "img src?x" in by_mermaid(page, mermaid_js, "-f", log, "--machine", HOSTILE)
    assert page.locator("img").count() == 0


def test_without_graphviz_it_says_how_to_get_it():
    done = machinelog("diagram", "--format", "svg", env=os.environ | {"PATH": "/nonexistent"})
    assert done.returncode == 2 and "apt install graphviz" in done.stderr
