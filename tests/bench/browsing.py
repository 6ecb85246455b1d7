"""The live page of 5,000 Machines in Chromium, and what it costs the daemon."""

import asyncio
import os
import signal
import statistics
import time
from pathlib import Path

from playwright.async_api import async_playwright, expect

from engine.sandbox.kube import NODES, POOLS
from tests.bench import large, objects
from tests.bench.rig import megabytes, report, rigged
from tests.e2e.test_page import readers
from tests.viewers.conftest import chromium

EVENTS = 150  # in each of three spells, of which the second has the page open
STEPS = 100
PATIENCE = 120_000  # milliseconds
# From the key until the frame that shows its step has been painted.
STEP = """async () => {
  const start = performance.now();
  document.dispatchEvent(new KeyboardEvent("keydown", {key: "ArrowLeft"}));
  await new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)));
  return performance.now() - start;
}"""


def cpu_seconds(pid):
    """Finer than the clock's ticks, which are a hundredth of a second."""
    return (
        sum(int(each.read_text().split()[0]) for each in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


async def events(rig, daemon, hosts):
    """Ten Nodes a second stop being Ready, or are again.

    Gives the daemon's CPU time for one, and the median time until the pool's count shows it, in milliseconds.
    """
    counts, waits = asyncio.Queue(), []
    watching = await rig.watch(POOLS, lambda _, pool: counts.put_nowait(pool["status"]))
    before = cpu_seconds(daemon.process.pid)
    for number in range(EVENTS):
        status, start = (
            {"conditions": objects.conditions(Ready=["False", "True"][number % 2])},
            time.monotonic(),
        )
        await rig.call("PATCH", f"{NODES}/{hosts[number // 2]}/status", {"status": status})
        while (await asyncio.wait_for(counts.get(), 60))["unavailableMachineCount"] != 1 - number % 2:
            pass
        waits.append(time.monotonic() - start)
        await asyncio.sleep(start + 0.1 - time.monotonic())
    watching.cancel()
    return (cpu_seconds(daemon.process.pid) - before) / EVENTS * 1000, statistics.median(waits) * 1000


async def opening(page, daemon, size):
    """The seconds until the lanes are drawn, and until their history is."""
    start = time.monotonic()
    await page.goto(f"http://{daemon.address}/", wait_until="commit")
    await page.wait_for_function(f"() => document.body?.innerText.includes('{size} Running.Ready')")
    await page.evaluate("new Promise(resolve => requestAnimationFrame(() => setTimeout(resolve)))")
    drawn = time.monotonic() - start
    await page.wait_for_function("() => document.getElementById('status').textContent === 'Live'", polling=50)
    return drawn, time.monotonic() - start


async def stepping(page):
    first = int(await page.input_value("#slider"))
    took = [await page.evaluate(STEP) for _ in range(STEPS)]
    assert int(await page.input_value("#slider")) == first - STEPS
    return took


async def live_page(size=5000):
    async with rigged() as rig, async_playwright() as playwright:
        await large.grow(rig, await large.install(rig), size)
        hosts = [each.host for each in rig.ec2.instances.values()]
        daemon = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
        await large.settle(daemon)
        browser = await playwright.chromium.launch(**chromium())
        page, errors = await browser.new_page(viewport={"width": 1360, "height": 900}), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", errors.append)

        before = await events(rig, daemon, hosts)
        drawn, read = await opening(page, daemon, size)
        (reader,) = (int(each.parent.name) for each in readers(daemon))
        steps, cpu, start = int(await page.input_value("#slider")), cpu_seconds(reader), time.monotonic()
        watched = await events(rig, daemon, hosts)
        share = (cpu_seconds(reader) - cpu) / (time.monotonic() - start)
        await page.wait_for_function(f"() => document.getElementById('slider').value >= {steps + EVENTS}")
        await expect(page.locator("#state-counts")).to_have_text(f"{size} Running.Ready", timeout=PATIENCE)
        took, memory = await stepping(page), megabytes(reader)
        await browser.close()
        os.kill(reader, signal.SIGTERM)  # it would wait a minute for another page
        await large.settle(daemon)
        alone = [statistics.mean(each) for each in zip(before, await events(rig, daemon, hosts), strict=True)]
        assert errors == []

        report(f"The live page of {size:,} Machines: its lanes are drawn", f"{drawn:.1f} s", "")
        report(f"Its history of {steps:,} steps is there", f"{read:.1f} s", "")
        report("A step back", f"p50 {statistics.median(took):.0f} ms, at most {max(took):.0f} ms", "")
        for what, ours, bare in zip(("CPU per event", "time to correct a pool"), watched, alone, strict=True):
            figure = f"{ours:.2f} ms: {ours / bare - 1:+.1%}"
            report(f"The daemon's {what}, with the page open", figure, f"closed: {bare:.2f} ms")
        report("The page's reader, at ten events a second", f"{share:.1%} of a core, {memory:.0f} MB", "")
