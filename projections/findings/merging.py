"""Makes one finding of several that have one cause, with a fix that covers the object of each."""

import shlex
from collections.abc import Iterator

from projections.findings.finding import Finding
from projections.wording import some

PROGRAMS = ("oc ", "aws ", "machinelog ")
TAKING_SEVERAL = {"delete", "describe", "approve"}  # verbs of oc that take any number of names
MOST_CONFIRMED = 3


def merged(findings: list[Finding]) -> Finding:
    first, *rest = findings
    if rest:
        first.others += [each.name for each in rest]
        first.confirm = list(_covering([(each.name, each.confirm) for each in findings], MOST_CONFIRMED))
        first.fix = list(_covering([(each.name, each.fix) for each in findings], len(findings)))
    return first


def _covering(advice: list[tuple[str, list[str]]], most: int) -> Iterator[str]:
    """Objects whose prose is the same share it, and each step then has the commands for all of them."""
    alike: dict[tuple[str, ...], list[tuple[str, list[str]]]] = {}
    for name, lines in advice:
        if lines:
            prose = tuple("" if each.startswith(PROGRAMS) else each for each in lines)
            alike.setdefault(prose, []).append((name, lines))
    for group in list(alike.values())[:most]:
        if len(group) < len(advice):
            yield f"For {some([name for name, _ in group])}:"
        for step in zip(*(lines for _, lines in group), strict=True):
            yield from _joined(dict(zip(step, (name for name, _ in group), strict=True)))[:most]


def _joined(names: dict[str, str]) -> list[str]:
    """`names` has the object of each line. Commands that differ only in that name become one."""
    if len(names) == 1:
        return list(names)
    lines: dict[tuple[str, ...], list[str]] = {}
    for line, name in names.items():
        *start, last = shlex.split(line)
        is_joined = last == name and start[0] == "oc" and not TAKING_SEVERAL.isdisjoint(start[-2:])
        lines.setdefault(tuple(start) if is_joined else (*start, last), []).extend([last] * is_joined)
    return [shlex.join([*start, *ends]) for start, ends in lines.items()]
