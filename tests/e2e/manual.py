"""Runs the commands of the manual as they are written, with kubectl in oc's place."""

import os
import re
import subprocess

from tests.places import ROOT


def section(page, heading):
    pattern = rf"^#+ {re.escape(heading)}\n(.*?)(?=^##|\Z)"
    (text,) = re.findall(pattern, (ROOT / "docs" / page).read_text(), re.M | re.S)
    return text


def block(heading, number=0, page="deploying.md"):
    """That shell block of the text under this heading."""
    return re.findall(r"```sh\n(.*?)```", section(page, heading), re.S)[number]


class Terminal:
    def __init__(self, folder, kubectl, kubeconfig):
        programs = folder / "bin"
        programs.mkdir()
        (programs / "oc").symlink_to(kubectl)
        path = f"{programs}{os.pathsep}{os.environ['PATH']}"
        self._env = {"PATH": path, "HOME": str(folder), "KUBECONFIG": str(kubeconfig)}
        self._env |= {name: os.environ[name] for name in ("GOGC", "GOMAXPROCS")}

    def attempt(self, *blocks, **variables):
        """As when they are pasted, a command that fails does not stop the next."""
        argv = ["bash", "-c", "\n".join(blocks)]
        return subprocess.run(argv, cwd=ROOT, env=self._env | variables, capture_output=True, text=True)

    def paste(self, *blocks, **variables):
        """Fails on any error or warning."""
        done = self.attempt(*blocks, **variables)
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout
