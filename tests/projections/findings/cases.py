"""Plays a file of text cases for one finding. REWRITE=1 writes what was printed into it, for review.

A line with `==` begins a case, and one with `== Control:` a case that must give no finding. A line with `>>`
sets the scene. One with `>` asks for the findings, and the indented lines below it are what is printed.
"""

import io
import os
import re
from contextlib import nullcontext, redirect_stdout
from unittest import mock

from engine.cli.diagnose import show, show_wait
from projections.findings.rules.machinelog import set_aside

HARM = re.compile(r"^(oc|aws) .*\b(delete (machine|node)|(reboot|terminate)-instances|finalizers)")


def printed(findings, waits, now):
    with redirect_stdout(io.StringIO()) as output:
        for finding in findings:
            show(finding, now)
        if waits:
            print("Waiting")
        for wait in waits:
            show_wait(wait, now)
    return output.getvalue().splitlines() or ["no findings"]


def fail(subject, error):
    """The runner would turn an exception in a check into a finding, which hides it from the rule's author."""
    raise error


def play(path, code, new_scene):
    """A scene has `perform(command)`, and `ask(command)`, which gives findings, waits and the time."""
    told, found = [], {}  # the findings, by the title of each case that asks
    for line in path.read_text().splitlines():
        if line.startswith("  "):
            continue
        told.append(line)
        if line.startswith("=="):
            title, scene = line, new_scene()
        elif line.startswith(">>"):
            scene.perform(line.removeprefix(">> "))
        elif line.startswith(">"):
            with (
                nullcontext() if code == "SetAside" else mock.patch.object(set_aside, "cannot_diagnose", fail)
            ):
                findings, waits, now = scene.ask(line.removeprefix("> "))
            found.setdefault(title, []).extend(findings)
            told += [f"  {text}" for text in printed(findings, waits, now)]
    if os.environ.get("REWRITE"):
        path.write_text("\n".join(told) + "\n")
    assert told == path.read_text().splitlines()

    controls = [title for title in found if title.startswith("== Control:")]
    assert 0 < len(controls) < len(found), "each finding needs a case and a control"
    for title, findings in found.items():
        codes = {finding.code for finding in findings}
        assert not codes if title in controls else code in codes, title
        for fix in (finding.fix for finding in findings):
            for place in (place for place, line in enumerate(fix) if HARM.match(line)):
                assert "lost" in " ".join(fix[max(place - 1, 0) : place + 2]), f"{title}: {fix[place]}"
