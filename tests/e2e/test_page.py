"""The page that the daemon serves, in Chromium."""

from pathlib import Path

import urllib3
from playwright.sync_api import expect

from engine.sandbox.waiting import until
from tests.viewers.conftest import browser  # noqa: F401


def readers(daemon):
    tasks = Path(f"/proc/{daemon.process.pid}/task").glob("*/children")
    children = [Path("/proc", pid, "cmdline") for task in tasks for pid in task.read_text().split()]
    return [child for child in children if b"engine.page.reader" in child.read_bytes()]


def test_the_page_follows_the_log_goes_back_and_outlives_a_restart(cluster, browser):  # noqa: F811
    cluster.manage()
    cluster.add_set("web", 1)
    cluster.until_state("Running.Ready")
    url, (first,) = f"http://{cluster.daemon.address}/", cluster.daemon.status()["machines"]
    assert first["name"] in cluster.daemon.get("/")[1]
    assert urllib3.request("GET", url, headers={"Host": "example.com"}).status == 403
    assert urllib3.request("POST", url).status == 405
    assert readers(cluster.daemon) == []

    page, errors = browser.new_page(), []
    page.on("pageerror", errors.append)
    page.goto(url)

    def until_says(selector, words):
        expect(page.locator(selector)).to_contain_text(words, timeout=60_000)

    until_says("#status", "Live")
    until_says("#story", "saw Machine created")
    page.keyboard.press("ArrowLeft")
    then, steps = page.inner_text("#now"), page.get_attribute("#slider", "max")
    cluster.scale("web", 2)
    expect(page.locator("#slider")).not_to_have_attribute("max", steps, timeout=60_000)
    assert page.inner_text("#now") == then and page.inner_text("#status") == "Looking back"
    page.keyboard.press("End")
    until_says("#state-counts", "2 Running.Ready")

    (reader,) = readers(cluster.daemon)
    cluster.daemon.kill()
    until_says("#status", "The daemon does not answer")
    until(lambda: not reader.exists() or not reader.read_bytes(), "the reader to end")
    cluster.manage()
    until_says("#status", "Live")
    assert page.inner_text("#story").count("saw Machine created") == 1 and errors == []
    page.close()
