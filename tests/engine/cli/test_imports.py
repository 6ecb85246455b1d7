"""A command imports its modules as it runs. In the other tests' forks, all of them are there already."""

import subprocess
import sys

from tests.places import ROOT

IMPORT_EACH_FIRST = """
import importlib, os, sys
import aiohttp, boto3, cryptography.x509, kubernetes.aio, nats, structlog, yaml  # once, and not for each
import engine.cli.main

for name in sys.argv[1:]:
    if os.fork() == 0:
        importlib.import_module(name)
        os._exit(0)
    if os.wait()[1]:
        sys.exit(f"{name} cannot be imported first")
"""


def test_no_command_needs_another_to_be_imported_before_it():
    names = [f"engine.cli.{path.stem}" for path in (ROOT / "engine" / "cli").glob("[a-z]*.py")]
    argv = [sys.executable, "-c", IMPORT_EACH_FIRST, *names]
    done = subprocess.run(argv, cwd=ROOT, capture_output=True, text=True, check=False)
    assert "engine.cli.why" in names and (done.returncode, done.stderr) == (0, "")
