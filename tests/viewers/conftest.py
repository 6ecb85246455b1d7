"""Chromium, with no way to the network, and Mermaid itself."""

import os
import shutil
import subprocess
import tarfile

import pytest
from playwright.sync_api import sync_playwright

from engine.processes import cache_dir

MERMAID = "11.12.0"
# The headless shell has no window to draw, and takes half the CPU time.
BROWSERS = ("chromium-headless-shell", "chromium", "chromium-browser", "google-chrome")


def pytest_itemcollected(item):
    item.add_marker("servers")


def chromium(*flags):
    """How Playwright is to launch it."""
    found = filter(None, map(shutil.which, BROWSERS))
    program = os.environ.get("CHROMIUM") or next(found, None)
    assert program, "Chromium is not on PATH: `./dev test` installs it, or name it in $CHROMIUM"
    return {"executable_path": program, "args": ["--disable-quic", *flags]}


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(**chromium("--disable-gpu", "--disable-software-rasterizer"))


@pytest.fixture
def page(browser):
    context = browser.new_context(
        offline=True,
        viewport={"width": 1360, "height": 900},
        permissions=["clipboard-read", "clipboard-write"],
    )
    page, trouble = context.new_page(), []
    page.on("pageerror", trouble.append)
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on(
        "request", lambda request: request.url.startswith(("file:", "data:")) or trouble.append(request.url)
    )
    yield page
    context.close()
    assert trouble == []


@pytest.fixture(scope="module")
def mermaid_js(tmp_path_factory):
    path = cache_dir() / f"mermaid-{MERMAID}.js"
    if not path.exists():
        folder = tmp_path_factory.mktemp("mermaid")
        subprocess.run(["npm", "pack", "--silent", f"mermaid@{MERMAID}"], cwd=folder, check=True)
        with tarfile.open(folder / f"mermaid-{MERMAID}.tgz") as package:
            draft = path.with_suffix(f".{os.getpid()}")
            draft.write_bytes(package.extractfile("package/dist/mermaid.min.js").read())
        draft.replace(path)
    return path
