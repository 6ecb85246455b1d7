"""The live page of 5,000 Machines in Chromium, and what it costs the daemon."""

import asyncio
import contextlib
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

TURNS, EVENTS = 5, 40  # the page is on and off in turns, so that a drift in the machine's speed hits both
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
        sum(int(thread.read_text().split()[0]) for thread in Path(f"/proc/{pid}/task").glob("*/schedstat"))
        / 1e9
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


@contextlib.asynccontextmanager
async def as_if_closed(page, reader):
    """A hidden page asks for nothing. Its reader would run for another minute, so that is stopped."""
    await page.evaluate("Object.defineProperty(document, 'hidden', {value: true, configurable: true}); 0")
    await asyncio.sleep(2)
    os.kill(reader, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(reader, signal.SIGCONT)
    await page.evaluate("delete document.hidden")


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
    """The milliseconds that each step took, and the page's own CPU time for one."""
    tools = await page.context.new_cdp_session(page)
    await tools.send("Performance.enable", {"timeDomain": "threadTicks"})
    first = int(await page.input_value("#slider"))
    took = [await page.evaluate(STEP) for _ in range(STEPS)]
    assert int(await page.input_value("#slider")) == first - STEPS
    metrics = {
        metric["name"]: metric["value"] for metric in (await tools.send("Performance.getMetrics"))["metrics"]
    }
    return took, metrics["TaskDuration"] / STEPS * 1000


async def live_page(size=5000):
    async with rigged() as rig, async_playwright() as playwright:
        await large.grow(rig, await large.install(rig), size)
        hosts = [instance.host for instance in rig.ec2.instances.values()]
        daemon = await rig.start("--manage", "all", "--nats", rig.sandbox.nats_url)
        await large.settle(daemon)
        browser = await playwright.chromium.launch(**chromium())
        page, errors = await browser.new_page(viewport={"width": 1360, "height": 900}), []
        page.set_default_timeout(PATIENCE)
        page.on("pageerror", errors.append)

        drawn, read = await opening(page, daemon, size)
        (reader,) = (int(reader.parent.name) for reader in readers(daemon))
        steps, watched, alone, shares = int(await page.input_value("#slider")), [], [], []
        for _ in range(TURNS):
            async with as_if_closed(page, reader):
                alone.append(await events(rig, daemon, hosts))
            await asyncio.sleep(2)
            cpu, start = cpu_seconds(reader), time.monotonic()
            watched.append(await events(rig, daemon, hosts))
            shares.append((cpu_seconds(reader) - cpu) / (time.monotonic() - start))
        shown = steps + 2 * TURNS * EVENTS
        await page.wait_for_function(f"() => document.getElementById('slider').value >= {shown}")
        await expect(page.locator("#state-counts")).to_have_text(f"{size} Running.Ready", timeout=PATIENCE)
        (took, step_cpu), memory = await stepping(page), megabytes(reader)
        await browser.close()
        assert errors == []

        report(f"The live page of {size:,} Machines: its lanes are drawn", f"{drawn:.1f} s", "")
        report(f"Its history of {steps:,} steps is there", f"{read:.1f} s", "")
        figure = (
            f"p50 {statistics.median(took):.0f} ms, at most {max(took):.0f} ms; {step_cpu:.0f} ms of CPU time"
        )
        report("A step back, until it is painted", figure, "")
        for at, what in enumerate(("CPU per event", "time to correct a pool")):
            ours, bare = (statistics.mean(turn[at] for turn in turns) for turns in (watched, alone))
            figure = f"{ours:.2f} ms: {ours / bare - 1:+.1%}"
            report(f"The daemon's {what}, with the page open", figure, f"closed: {bare:.2f} ms")
        figure = f"{statistics.mean(shares):.1%} of a core, {memory:.0f} MB"
        report("The page's reader, at ten events a second", figure, "")
