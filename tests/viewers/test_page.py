"""`replay -o html`, in Chromium."""

import pytest

from tests.commands import machinelog, save
from tests.places import RECORDED
from tests.world import World

HOSTILE = "</script><img src=x onerror=alert(1)><!--{script}"


@pytest.fixture
def show(page, tmp_path):
    def show(log, *argv):
        path = save(log, tmp_path / "log.jsonl") if isinstance(log, World) else log
        done = machinelog("replay", *argv, "-o", "html", "-f", path)
        assert done.returncode == 0, done.stderr
        (tmp_path / "page.html").write_text(done.stdout)
        page.goto((tmp_path / "page.html").as_uri())

    return show


def current(page):
    return page.locator("#chart g:has(.current)").get_attribute("data-state")


def test_a_finding_jumps_to_its_cause_and_the_keys_step_on(page, show):
    show(RECORDED / "custom-dhcp.jsonl.gz")
    assert current(page) == "Running.Ready" and "2 Running.Ready" in page.inner_text("#state-counts")
    page.click(".finding button:has-text('NodeUninitialized')")
    assert current(page) == "Running.Initializing" and "→ Running.Initializing" in page.inner_text("#now")
    assert page.locator("#chart .taken").count() >= 5
    here = int(page.input_value("#slider"))
    page.keyboard.press("ArrowRight")
    assert int(page.input_value("#slider")) == here + 1
    page.keyboard.press("ArrowLeft")
    while current(page) == "Running.Initializing":
        page.keyboard.press("Shift+ArrowLeft")
    assert current(page).startswith("Provision")


def test_pools_and_sync_are_as_they_were_at_that_step(page, show):
    show(RECORDED / "pool-move.jsonl.gz")
    seen = []
    for step in range(int(page.get_attribute("#slider", "max")) + 1):
        page.fill("#slider", str(step))
        seen.append("/".join(page.locator("#pools td:nth-child(2)").all_inner_texts()))
    assert list(dict.fromkeys(seen))[-3:] == ["1/2/0", "1/1/0", "1/1/1"]

    show(RECORDED / "double-machine.jsonl.gz")
    assert page.inner_text("#sync").count("ClusterAPI\tyes") == 2
    page.keyboard.press("Home")
    assert page.inner_text("#sync") == "Nothing is mirrored"


def test_the_clusters_text_stays_text(page, show):
    world = World()
    world.machine(HOSTILE, phase="Failed", errorMessage=HOSTILE)
    world.pool(HOSTILE)
    show(world)
    for panel in ("#rows", "#findings", "#pools", "#now"):
        assert HOSTILE in page.text_content(panel)
    assert page.locator("img").count() == 0


def test_a_thousand_machines_make_no_more_elements_than_twenty(page, show):
    world = World()
    for number in range(1000):
        world.running(f"web-{number:04}", number)
    show(world)
    assert "1000 Running.Ready" in page.inner_text("#state-counts") and page.locator("*").count() < 600
    page.fill("#filter", "web-0777")
    assert page.locator(".lane .name").all_inner_texts() == ["web-0777"] and "web-0777" in page.inner_text(
        "#chart-title"
    )


def test_a_log_in_which_nothing_happened(page, show):
    show(World())
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#now") == "Nothing happened"
