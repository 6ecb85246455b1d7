"""The version is kept in pyproject.toml alone, and reaches the command, the changelog and the image."""

import os
import re
import shutil
import subprocess

import yaml

from tests.commands import machinelog
from tests.e2e.manual import block
from tests.places import ROOT

NEWEST = re.findall(r"(?m)^## (.+)", (ROOT / "CHANGELOG.md").read_text())[0]


def test_the_command_names_the_newest_release_of_the_changelog():
    assert machinelog("--version").stdout == f"machinelog {NEWEST}\n"


def test_the_overlays_run_the_image_that_the_manual_builds(tmp_path):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    shutil.copy(ROOT / "pyproject.toml", tmp_path)
    (tmp_path / "podman").symlink_to(shutil.which("echo"))
    commands = block("Building the image").replace("registry.example", "quay.example:5000/team")
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}

    said = subprocess.check_output(["bash", "-ec", commands], cwd=tmp_path, env=env, text=True)

    assert f"push quay.example:5000/team/machinelog:{NEWEST}\n" in said
    for overlay in ("observe", "assist", "manage"):
        file = tmp_path / "deploy/overlays" / overlay / "kustomization.yaml"
        (image,) = yaml.safe_load(file.read_text())["images"]
        assert (image["newName"], image["newTag"]) == ("quay.example:5000/team/machinelog", NEWEST)
