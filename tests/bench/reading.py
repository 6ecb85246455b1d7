"""The commands that read files."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from engine.sandbox import manifests
from engine.sandbox.daemon import MACHINELOG
from tests.bench import objects
from tests.bench.rig import report
from tests.commands import save
from tests.manifests import applied
from tests.simulation.ec2 import Instance
from tests.world import World

PARSE = "import gc, sys, yaml; gc.disable(); yaml.load(open(sys.argv[1], 'rb'), yaml.CSafeLoader)"


def timed(*argv, runs=1):
    def once():
        start = time.monotonic()
        done = subprocess.run(list(map(str, argv)), capture_output=True, check=False)
        assert done.returncode in (0, 1) and b"Traceback" not in done.stderr, done.stderr
        return time.monotonic() - start

    return min(once() for _ in range(runs))


def dump_of(size, path):
    machine_set = applied(manifests.machine_set("web", size, objects.PROVIDER))
    items = [machine_set, applied(manifests.pool("worker"), machineCount=size)]
    for instance in (Instance(number, objects.tags(f"web-{number}")) for number in range(size)):
        node, minute = objects.node(instance), instance.number % 700
        status = {
            "phase": "Running",
            "nodeRef": {"name": instance.host},
            "addresses": node["status"]["addresses"],
        }
        items += [
            applied(node, minute + 3, **node["status"]),
            applied(objects.machine(instance, machine_set), minute, **status),
        ]
    path.write_text(
        yaml.dump(json.loads(json.dumps({"kind": "List", "items": items})), Dumper=yaml.CSafeDumper)
    )
    return path


async def dumps():
    with tempfile.TemporaryDirectory() as folder:
        for size in (500, 5000):
            path = dump_of(size, Path(folder) / "dump.yaml")
            what = f"`diagnose -f`, {size:,} Nodes and Machines, {path.stat().st_size / 2**20:.0f} MB"
            parse = timed(sys.executable, "-c", PARSE, path, runs=3)
            report(
                what,
                f"{timed(*MACHINELOG, 'diagnose', '-f', path, runs=3):.1f} s",
                f"PyYAML's C loader: {parse:.1f} s",
            )


async def starting():
    clients = timed(sys.executable, "-c", "import boto3, kubernetes.aio, nats", runs=3)
    for argv in (["--help"], ["diagram"]):
        report(
            f"`{argv[0]}`",
            f"{timed(*MACHINELOG, *argv, runs=3):.2f} s",
            f"importing the three clients: {clients:.2f} s",
        )


async def page():
    world = World()
    for number in range(1000):
        world.running(f"web-{number}", number)
        world.wait(1)
    with tempfile.TemporaryDirectory() as folder:
        log = save(world, Path(folder) / "log.jsonl")
        html, text = (timed(*MACHINELOG, "replay", "-o", format, "-f", log) for format in ("html", "text"))
        report("`replay -o html`, 1,000 Machines", f"{html:.1f} s", f"as text: {text:.1f} s")
