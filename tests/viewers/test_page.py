"""`replay -o html`, in Chromium."""

import itertools
import json
import os
from pathlib import Path

import pytest
from playwright.sync_api import expect
from typer.testing import CliRunner

from engine.cli.main import app
from tests.commands import save
from tests.places import RECORDED
from tests.world import World

HOSTILE = "</script><img src=x onerror=alert(1)><!--{data}{modules}"
ROLLOUT = RECORDED.parent / "format-2" / "rollout.jsonl.gz"
EACH_STEP = """([read, stride]) => [...Array(Number(slider.max) + 1).keys()].filter(step =>
    (slider.max - step) % stride === 0).map(step => {
    slider.value = step;
    slider.dispatchEvent(new Event("input"));
    return [now.textContent, [...document.querySelectorAll(read)].map(cell => cell.textContent).join("/")];
})"""
CROSSINGS = """() => [...chart.querySelectorAll(".taken")].filter(arrow =>
    [...Array(Math.floor(arrow.getTotalLength())).keys()].map(at => arrow.getPointAtLength(at)).some(p =>
        [...chart.querySelectorAll("g rect")].map(box => box.getBBox()).some(b =>
            p.x > b.x + 1 && p.x < b.x + b.width - 1 && p.y > b.y + 1 && p.y < b.y + b.height - 1))).length"""


@pytest.fixture
def show(page, tmp_path):
    numbers = itertools.count()

    def show(log, *flags):
        path = save(log, tmp_path / "log.jsonl") if isinstance(log, World) else log
        done = CliRunner().invoke(
            app, ["replay", "-o", "html", "-f", str(path), *flags], catch_exceptions=False
        )
        assert done.exit_code == 0, done.output
        (file := tmp_path / f"{next(numbers)}.html").write_bytes(done.stdout_bytes)
        page.goto(file.as_uri())

    return show


def current(page):
    return page.locator("#chart g:has(.current)").get_attribute("data-state")


def names(page):
    return page.locator(".lane:not(.group) .name").all_inner_texts()


def test_a_finding_jumps_to_its_cause_which_has_a_link_and_the_keys_step_on(page, show):
    show(RECORDED / "custom-dhcp.jsonl.gz")
    assert current(page) == "Running.Ready" and "2 Running.Ready" in page.inner_text("#state-counts")
    page.click(".finding a:has-text('NodeUninitialized')")
    expect(page.locator("#now")).to_contain_text("→ Running.Initializing")
    assert current(page) == "Running.Initializing" and page.locator("#chart .taken").count() >= 5
    assert page.locator("#findings dt").all_inner_texts()[:3] == ["Evidence", "Confirm", "Fix"]
    said, here = page.inner_text("#now"), int(page.input_value("#slider"))
    assert f"#at={said.split()[0][1:]}" in page.url and "name=web-s6lkr" in page.url
    page.reload()
    assert page.inner_text("#now") == said and "web-s6lkr" in page.inner_text("#story-title")

    page.keyboard.press("ArrowRight")
    assert int(page.input_value("#slider")) == here + 1
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("Shift+ArrowLeft")
    assert current(page).startswith("Provision")

    for words in ("WEB-S6LKR", "i-48c1ce36a3c9cd7ed", "ip-10-0-0-5.example"):
        page.fill("#filter", words)
        assert names(page) == ["web-s6lkr"]
    page.fill("#filter", "")
    page.keyboard.press("Escape")
    page.keyboard.press("Enter")
    assert names(page) == []
    page.keyboard.press("Enter")
    page.keyboard.press("ArrowDown")
    assert len(names(page)) == 2 and page.inner_text(".lane.chosen .name") == names(page)[0]


def test_an_ended_finding_keeps_its_command_and_a_story_is_whole(page, show):
    show(RECORDED / "old-boot-image.jsonl.gz")
    finding = page.locator(".finding.ended", has_text="Machine old-v8ncx has not joined")
    finding.locator("summary").first.click()
    command = finding.locator(".command", has_text="patch").first
    command.locator("button").click()
    expect(command.locator("button")).to_have_text("Copied")
    copied = page.evaluate("navigator.clipboard.readText()")
    assert copied == command.locator("code").inner_text() and copied.startswith("oc ") and "ami-" in copied

    page.fill("#filter", "old-v8ncx")
    story = page.locator("#story tr").all_inner_texts()
    assert "saw Machine created" in story[1] and "Deleted" in story[-1] and len(story) > 18
    assert "AwaitingCertificate 6s" in page.inner_text("#stays")
    page.locator("#story td:last-child").nth(2).click(click_count=3)
    page.evaluate("dispatchEvent(new Event('resize'))")  # draws again, as a live page keeps doing
    assert page.evaluate("getSelection().toString()").startswith("resolved to ami-")


def test_the_panels_are_as_they_were_at_that_step(page, show):
    show(RECORDED / "pool-move.jsonl.gz")
    steps = page.evaluate(EACH_STEP, ["#pools td:nth-child(2)", 1])
    changes = [next(group) for _, group in itertools.groupby(steps, lambda step: step[1])]
    assert [counts for _, counts in changes[-3:]] == ["1/2/0", "1/1/0", "1/1/1"]
    assert "it leaves: 1 Node" in changes[-2][0] and "it joins: 1 Node" in changes[-1][0]

    show(RECORDED / "double-machine.jsonl.gz")
    steps = page.evaluate(EACH_STEP, ["#sync td:nth-child(3)", 1])
    assert "in sync" in next(said for said, cells in steps if cells == "yes/yes") and steps[0][1] == ""

    show(ROLLOUT)
    told = [said for _, said in page.evaluate(EACH_STEP, ["#rollouts", 10])]
    assert any("1 of 3 replaced" in text for text in told) and told[-1] == "No rollouts"


def test_what_was_not_seen_is_not_called_absent(page, show, tmp_path):
    metadata = {"name": "a", "uid": "a", "creationTimestamp": "2026-01-01T00:00:00Z"}
    machine = {"apiVersion": "machine.openshift.io/v1beta1", "kind": "Machine", "metadata": metadata}
    (tmp_path / "dump.json").write_text(json.dumps(machine | {"status": {"phase": "Provisioning"}}))
    show(tmp_path / "dump.json", "--now", "2026-01-01T00:01:00Z")
    assert "MachineConfigPools" in page.inner_text("#not-checked")
    assert page.inner_text("#pools") == "MachineConfigPools were not seen"
    assert "~2026" in page.inner_text("#story") and page.is_visible("#inferred")

    world = World()
    world.machine("waits", paused=True)
    world.running("held", 1, preDrain=[{"name": "backup", "owner": "me"}])
    world.machine("held", deleted="now")
    show(world)
    assert page.inner_text("#pools") == "No pools" and not page.is_visible("#inferred")
    assert "preDrain hook backup" in page.inner_text("#waiting")
    page.fill("#filter", "waits")
    assert current(page) == "Provisioning.Waiting"


def test_it_fits_a_phone_and_a_dark_room_and_no_arrow_crosses_a_box(page, show):
    show(ROLLOUT)
    page.fill("#filter", "deleted")
    backgrounds = set()
    for width, scheme in ((1360, "light"), (360, "dark")):
        page.set_viewport_size({"width": width, "height": 900})
        page.emulate_media(color_scheme=scheme)
        backgrounds.add(page.evaluate("getComputedStyle(document.body).backgroundColor"))
        for lane in page.locator(".lane:not(.group) .name").all():
            lane.click()
            assert page.locator("#chart .taken").count() > 3 and page.evaluate(CROSSINGS) == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        if folder := os.environ.get("SHOTS"):
            page.screenshot(path=Path(folder) / f"page-{scheme}.png", full_page=True)
    assert len(backgrounds) == 2


def test_the_clusters_text_stays_text(page, show):
    world = World()
    world.machine(HOSTILE, phase="Failed", errorMessage=HOSTILE)
    world.pool(HOSTILE)
    show(world)
    for panel in ("#rows", "#findings", "#pools", "#now", "#story-title"):
        assert HOSTILE in page.text_content(panel)
    assert page.locator("img").count() == 0


def test_many_machines_make_few_elements_and_a_finding_names_them_all(page, show):
    world = World()
    for number in range(300):
        world.machine(f"web-{number:04}", phase="Failed", errorMessage="No capacity")
    show(world)
    assert "300 Failed" in page.inner_text("#state-counts") and page.locator("*").count() < 600
    page.click(".others button")
    page.click(".others a:text('web-0277')")
    expect(page.locator(".lane.chosen .name")).to_have_text("web-0277")


def test_a_log_in_which_nothing_happened(page, show):
    show(World())
    for key in ("ArrowRight", "ArrowDown", "Enter", "Home"):
        page.keyboard.press(key)
    assert page.inner_text("#now") == "Nothing happened"
