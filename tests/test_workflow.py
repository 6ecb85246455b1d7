"""The GitHub workflow passes actionlint."""

import subprocess

import pytest

from engine.sandbox.programs import fetched
from tests.places import ROOT

pytestmark = pytest.mark.servers  # it downloads the program
WORKFLOW = (ROOT / ".github/workflows/test.yaml").read_text()


def actionlint(workflow):
    program = fetched("actionlint", ["actionlint"], "actionlint", print) / "actionlint"
    return subprocess.run([program, "-"], input=workflow, capture_output=True, text=True, check=False)


def test_the_workflow_is_valid():
    done = actionlint(WORKFLOW)
    assert done.returncode == 0, done.stdout + done.stderr


def test_a_misspelt_key_would_be_found():
    done = actionlint(WORKFLOW.replace("runs-on", "run-on"))
    assert done.returncode == 1 and '"run-on"' in done.stdout
